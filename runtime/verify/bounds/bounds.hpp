// Tensors of intervals, and each primitive op on them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "runtime/verify/bounds/interval.hpp"
#include "runtime/verify/op_call.hpp"

namespace tilery::detail {

/// The ends of an interval for each element. Floats are held in f32, since f16 and bf16 may stay promoted.
struct Bounds {
  Array low;
  Array high;

  /// New and widened, for tensors of `dtype`.
  [[nodiscard]] static Bounds empty(const Sizes& shape, DType dtype);
  /// New, with any value of `dtype` in each element.
  [[nodiscard]] static Bounds unknown(const Sizes& shape, DType dtype);

  [[nodiscard]] Bounds map(const auto& function) const { return {function(low), function(high)}; }
  [[nodiscard]] Bounds wide(const Sizes& shape) const {
    return map([&](const Array& end) { return widened(expanded(end, shape)); });
  }

  // These need widened bounds. `I` is `Reals` or `Wholes`.
  template <class I>
  [[nodiscard]] I at(std::int64_t i) const {
    return {flat<Stored<I>>(low)[i], flat<Stored<I>>(high)[i]};
  }
  template <class I>
  void set(std::int64_t i, I x) const {
    flat<Stored<I>>(low)[i] = static_cast<Stored<I>>(x.low);
    flat<Stored<I>>(high)[i] = static_cast<Stored<I>>(x.high);
  }

  template <class I>
  using Stored = std::conditional_t<std::is_same_v<I, Reals>, float, std::int64_t>;
};

/// A node with the bounds of its arguments.
struct BoundsCall {
  OpCall low;
  OpCall high;
  const Node& node = low.node;

  [[nodiscard]] Bounds tensor(std::string_view name) const { return {low.tensor(name), high.tensor(name)}; }
  /// A tensor or a scalar, converted to `dtype` but not rounded to a half, and widened and broadcast to `shape`.
  [[nodiscard]] Bounds operand(const Argument& argument, DType dtype, const Sizes& shape) const;
};

// The results of an op, by its kind. They may be widened, and a half is not yet rounded.
[[nodiscard]] Bounds bound_elementwise(const BoundsCall& call);
[[nodiscard]] std::vector<Bounds> bound_reduction(const BoundsCall& call);
[[nodiscard]] std::vector<Bounds> bound_ordering(const BoundsCall& call);
[[nodiscard]] Bounds bound_indexing(const BoundsCall& call);
[[nodiscard]] Bounds bound_matmul(const BoundsCall& call);

/// The operand `x` of a reduction, as rows of intervals.
class BoundedRows {
 public:
  explicit BoundedRows(const BoundsCall& call);

  [[nodiscard]] std::int64_t count() const { return low_.count(); }
  [[nodiscard]] std::int64_t length() const { return low_.length(); }
  [[nodiscard]] Bounds restore(const Bounds& rows) const {
    return rows.map([&](const Array& end) { return low_.restore(end); });
  }

  template <class I>
  [[nodiscard]] std::vector<I> row(std::int64_t i) const {
    const auto low = low_.row<Bounds::Stored<I>>(i), high = high_.row<Bounds::Stored<I>>(i);
    std::vector<I> intervals(low.size());
    for (std::size_t j = 0; j < low.size(); ++j) intervals[j] = {low[j], high[j]};
    return intervals;
  }

 private:
  Rows low_;
  Rows high_;
};

}  // namespace tilery::detail

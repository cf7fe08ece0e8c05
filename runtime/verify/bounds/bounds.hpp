// Tensors of intervals, and each primitive op on them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "runtime/verify/bounds/interval_rules.hpp"
#include "runtime/verify/exact/ops.hpp"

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

class PartialSums;

/// A node with the bounds of its arguments.
struct BoundsCall {
  OpCall low;
  OpCall high;
  PartialSums& partial_sums;
  const Node& node = low.node;

  [[nodiscard]] Bounds tensor(std::string_view name) const { return {low.tensor(name), high.tensor(name)}; }
  /// A tensor or a scalar, converted to `dtype` but not rounded to a half, and widened and broadcast to `shape`.
  [[nodiscard]] Bounds operand(const Argument& argument, DType dtype, const Sizes& shape) const;
};

Bounds bound_by_scalar_rule(const BoundsCall& call);
Bounds bound_where(const BoundsCall& call);
Bounds bound_clamp(const BoundsCall& call);
Bounds bound_cast(const BoundsCall& call);
Bounds bound_bitcast(const BoundsCall& call);

Bounds bound_sum(const BoundsCall& call);
Bounds bound_product(const BoundsCall& call);
Bounds bound_mean(const BoundsCall& call);
Bounds bound_variance(const BoundsCall& call);
Bounds bound_extreme(const BoundsCall& call, Extreme which);
Bounds bound_position(const BoundsCall& call, Extreme which);
Bounds bound_running_sum(const BoundsCall& call);
Bounds bound_softmax(const BoundsCall& call, Scale scale);
Bounds bound_norm(const BoundsCall& call, Centre around);
std::vector<Bounds> bound_sort(const BoundsCall& call);

Bounds bound_pick(const BoundsCall& call);
Bounds bound_place(const BoundsCall& call);
Bounds bound_index_add(const BoundsCall& call);
Bounds bound_one_hot(const BoundsCall& call);

Bounds bound_matmul(const BoundsCall& call);

/// The operand `x` of a reduction, as rows of intervals.
class BoundedRows {
 public:
  BoundedRows(const BoundsCall& call, const Sizes& dims)
      : low_(call.low.tensor("x"), dims), high_(call.high.tensor("x"), dims) {}
  explicit BoundedRows(const BoundsCall& call) : BoundedRows(call, dims_along(call.low)) {}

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

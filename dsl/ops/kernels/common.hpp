// What several kernels share. Like them, it uses only the public DSL.
#pragma once

#include <limits>
#include <optional>
#include <string>

#include "../../primitives.hpp"

namespace tilery::detail::kernels {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float lowest_finite = std::numeric_limits<float>::lowest();

using OptionalTensor = std::optional<Tensor>;

/// A view of a tensor that may be absent.
template <class Position>
OptionalTensor part(const OptionalTensor& tensor, const Position& position) {
  return tensor ? OptionalTensor((*tensor)(position)) : std::nullopt;
}

inline Tensor plus(const Tensor& x, const OptionalTensor& term) { return term ? x + *term : x; }
inline Tensor times(const Tensor& x, const OptionalTensor& factor) { return factor ? x * *factor : x; }
inline Tensor widened(const Tensor& x) { return x.dtype() == f32 ? x : cast(x, f32); }
inline Tensor quantize(const Tensor& x) { return cast(x, i8, {.rounding = "nearest_even"}); }

/// The size of the fewest equal tiles of at most `limit` that cover `extent`. A short last tile would leave a core
/// idle.
inline Int even_tile(const Int& extent, const Int& limit) {
  const Int count = max((extent + limit - 1) / limit, 1);
  return min(max((extent + count - 1) / count, 1), limit);
}

/// Consecutive groups of rows, whose sizes are data.
class Groups {
 public:
  /// `counts` holds the sizes, or their running sum. An error about them calls them `name`.
  Groups(const std::string& name, const Tensor& counts, bool is_running_sum, const Int& rows)
      : starts_(empty({counts.valid_shape(0) + 1}, i64)) {
    Int start = 0;
    starts_(0) = start;
    for (Int group : loop(counts.valid_shape(0))) {
      const Int count = counts(group).item();
      const Int least = is_running_sum ? start : 0;
      require(count >= least, "{} holds {} at position {}, which gives a group of negative size", name, count, group);
      require(count - least <= rows - start, "{} holds {} at position {}, which goes past the {} rows", name, count,
              group, rows);
      start += count - least;
      starts_(group + 1) = start;
    }
    require(start == rows, "{} covers {} rows, but there are {}", name, start, rows);
  }

  [[nodiscard]] Int count() const { return starts_.valid_shape(0) - 1; }
  [[nodiscard]] Slice rows(const Int& group) const { return {starts_(group).item(), starts_(group + 1).item()}; }

 private:
  Tensor starts_;
};

}  // namespace tilery::detail::kernels

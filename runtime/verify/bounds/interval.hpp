// Intervals of numbers that a correct back end may compute. docs/debugging.md gives the model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "dsl/dtype.hpp"

namespace tilery::detail {

template <class T>
struct Interval {
  T low;
  T high;
};

using Wholes = Interval<std::int64_t>;
/// -0 lies below +0. NaN at both ends is NaN for sure, and NaN at the low end alone is any value, NaN included.
using Reals = Interval<double>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr Reals surely_nan{not_a_number, not_a_number};
inline constexpr Reals any_real{not_a_number, HUGE_VAL};

/// The most that one rounding to f32 changes a normal number, relatively.
inline constexpr double unit_roundoff = 0x1p-24;
inline constexpr double least_subnormal = 0x1p-149;
inline constexpr double least_normal = 0x1p-126;
inline constexpr double greatest_f32 = std::numeric_limits<float>::max();

[[nodiscard]] inline Reals exactly(double x) { return {x, x}; }
[[nodiscard]] inline bool is_nan(Reals x) { return std::isnan(x.high); }
[[nodiscard]] inline bool may_be_nan(Reals x) { return std::isnan(x.low); }
[[nodiscard]] inline bool is_any(Reals x) { return may_be_nan(x) && !is_nan(x); }
[[nodiscard]] inline double magnitude(Reals x) { return std::max(std::fabs(x.low), std::fabs(x.high)); }
[[nodiscard]] Wholes range_of(DType dtype);

/// The least interval that holds both.
[[nodiscard]] Reals hull(Reals a, Reals b);
[[nodiscard]] inline Wholes hull(Wholes a, Wholes b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The f32 values that lie within `relative * abs(y) + absolute` of some `y` in `x`, or that such a `y` rounds to.
/// A zero may have either sign.
[[nodiscard]] Reals loosened(Reals x, double relative = 0, double absolute = 0);
/// The same for so many roundings to f32.
[[nodiscard]] Reals after_roundings(Reals x, double count);
/// The relative error of so many roundings.
[[nodiscard]] inline double growth(double roundings) { return std::expm1(roundings * unit_roundoff); }

/// A conversion between integer dtypes, or to bool.
[[nodiscard]] Wholes wrapped_to(Wholes x, DType dtype);

/// A sum in f32, in any order.
class SumOfReals {
 public:
  void add(Reals term);
  /// `depth` limits the additions that one term passes through.
  [[nodiscard]] Reals total(double depth = HUGE_VAL) const;

 private:
  Reals finite_{0, 0};
  double positive_ = 0, negative_ = 0;  ///< No partial sum exceeds these.
  double terms_ = 0;
  double not_finite_ = 0;  ///< The sum of the terms that are surely infinite or NaN.
  bool is_whole_ = true;
};

}  // namespace tilery::detail

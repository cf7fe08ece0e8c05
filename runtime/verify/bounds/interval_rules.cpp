#include "runtime/verify/bounds/interval_rules.hpp"

#include <array>
#include <numbers>
#include <optional>

namespace tilery::detail {
namespace {

bool is_point(Reals x) { return x.low == x.high || is_nan(x); }

/// The ends of an interval, and the points inside it that an op singles out.
class Samples {
 public:
  explicit Samples(Reals x) : x_(x), points_{x.low} {
    if (is_nan(x)) return;
    if (x.low != x.high) points_[count_++] = x.high;
    if (!std::signbit(x.low) || std::signbit(x.high)) return;
    points_[count_++] = -0.0;
    points_[count_++] = 0.0;
  }
  Samples& with(double point) {
    if (x_.low < point && point < x_.high) points_[count_++] = point;
    return *this;
  }
  [[nodiscard]] const double* begin() const { return points_.data(); }
  [[nodiscard]] const double* end() const { return begin() + count_; }

 private:
  Reals x_;
  std::array<double, 6> points_;
  int count_ = 1;
};

Reals hull_over(const Samples& a, const Samples& b, const auto& function) {
  std::optional<Reals> all;
  for (const double x : a) {
    for (const double y : b) {
      const Reals next = exactly(function(x, y));
      all = all ? hull(*all, next) : next;
    }
  }
  return all.value();
}

Reals unary_hull(const ScalarRule& rule, const Samples& x) { return hull_over(x, Samples(exactly(0)), rule.real); }

Reals wave(const ScalarRule& rule, Reals x) {
  Reals y = unary_hull(rule, Samples(x));
  if (is_point(x) || may_be_nan(y)) return y;
  if (x.high - x.low > 6 || magnitude(x) > 1e9) return {-1, 1};
  constexpr double quarter = std::numbers::pi / 2;
  for (double turn = std::ceil(x.low / quarter); turn * quarter <= x.high; ++turn) {
    y = hull(y, exactly(rule.real(turn * quarter, 0)));
  }
  return y;
}

Reals power(const ScalarRule& rule, Reals base, Reals exponent) {
  const bool is_whole = exponent.low == exponent.high && exponent.low == std::floor(exponent.low);
  if (std::signbit(base.low) && !is_whole && !(is_point(base) && is_point(exponent))) {
    if (base.low != 0) return any_real;
    // -0 to an odd power keeps its sign.
    if (exponent.low < 0 && !is_point(exponent)) return any_real;
  }
  return hull_over(Samples(base).with(1), Samples(exponent), rule.real);
}

/// A remainder is linear for as long as the quotient stays the same.
Reals remainder_hull(const ScalarRule& rule, Reals a, Reals b) {
  const Reals ends = hull_over(Samples(a), Samples(b), rule.real);
  if (may_be_nan(ends) || (is_point(a) && is_point(b))) return ends;
  const Reals quotient =
      hull_over(Samples(a), Samples(b), [&](double x, double y) { return std::nearbyint((x - rule.real(x, y)) / y); });
  return quotient.low == quotient.high && magnitude(quotient) < 0x1p40 ? ends : Reals{-magnitude(b), magnitude(b)};
}

/// A product may reach a sum unrounded, in an FMA.
Reals rounded_outwards(Reals x) {
  if (may_be_nan(x)) return x;
  Reals y = loosened(x);
  if (y.low > x.low) y.low = std::nextafter(static_cast<float>(y.low), -HUGE_VALF);
  if (y.high < x.high) y.high = std::nextafter(static_cast<float>(y.high), HUGE_VALF);
  return loosened(y);
}

Reals within_4_ulp(Reals y, double absolute = 4 * least_subnormal) { return loosened(y, 8 * unit_roundoff, absolute); }

Reals binary_hull(const ScalarRule& rule, Reals a, Reals b) { return hull_over(Samples(a), Samples(b), rule.real); }

std::uint64_t width(Wholes x) { return static_cast<std::uint64_t>(x.high) - static_cast<std::uint64_t>(x.low); }

Wholes whole_at(const ScalarRule& rule, std::int64_t a, std::int64_t b, DType dtype) {
  if (b == 0 && rule.whole_shape == WholeShape::divides) return range_of(dtype);
  const std::int64_t y = rule.whole(a, b);
  return wrapped_to({y, y}, dtype);
}

}  // namespace

Reals unary_rounded(const ScalarRule& rule, Reals x, Reals /*x*/) { return loosened(unary_hull(rule, Samples(x))); }
Reals binary_rounded(const ScalarRule& rule, Reals a, Reals b) { return loosened(binary_hull(rule, a, b)); }
Reals unary_4_ulp(const ScalarRule& rule, Reals x, Reals /*x*/) { return within_4_ulp(unary_hull(rule, Samples(x))); }
Reals as_wave(const ScalarRule& rule, Reals x, Reals /*x*/) { return within_4_ulp(wave(rule, x)); }
Reals as_product(const ScalarRule& rule, Reals a, Reals b) { return rounded_outwards(binary_hull(rule, a, b)); }
Reals as_remainder(const ScalarRule& rule, Reals a, Reals b) { return loosened(remainder_hull(rule, a, b)); }
Reals as_power(const ScalarRule& rule, Reals a, Reals b) { return within_4_ulp(power(rule, a, b)); }

Reals as_logistic(const ScalarRule& rule, Reals x, Reals /*x*/) {
  return within_4_ulp(unary_hull(rule, Samples(x)), least_normal);
}

Reals as_logistic_gate(const ScalarRule& rule, Reals x, Reals /*x*/) {
  constexpr double dip = -1.2784645427610738;
  return x.low == -HUGE_VAL ? any_real : loosened(unary_hull(rule, Samples(x).with(dip)), 1e-6, 1e-30);
}

Reals as_normal_gate(const ScalarRule& rule, Reals x, Reals /*x*/) {
  constexpr double dip = -0.7517915246935645, dip_of_tanh_form = -0.7524614220710163;
  if (magnitude(x) >= 0x1p127) return any_real;
  return loosened(unary_hull(rule, Samples(x).with(dip).with(dip_of_tanh_form)), 0, 1e-6 * magnitude(x) + 1e-30);
}

Reals as_floor_quotient(const ScalarRule& rule, Reals a, Reals b) {
  const Reals y = binary_hull(rule, a, b);
  // Past 2^22 the steps of Python's recipe round.
  return magnitude(y) >= 0x1p22 ? loosened(y, 4 * unit_roundoff, 1) : loosened(y);
}

Reals as_equality(const ScalarRule& rule, Reals a, Reals b) {
  const Reals y = binary_hull(rule, a, b);
  const bool may_be_equal = a.low <= b.high && b.low <= a.high;
  return may_be_equal ? hull(y, exactly(rule.real(0, 0))) : loosened(y);
}

Reals apply_to(const ScalarRule& rule, Reals a, Reals b) {
  if (is_any(a) || is_any(b)) return rule.op->gives == Gives::verdict ? Reals{0, 1} : any_real;
  return rule.real_bound(rule, a, b);
}

Wholes apply_to(const ScalarRule& rule, Wholes a, Wholes b, DType dtype) {
  if (!has_second_operand(*rule.op)) b = {1, 1};
  Wholes y = whole_at(rule, a.low, b.low, dtype);
  if (width(a) == 0 && width(b) == 0) return y;
  if (width(a) < 16 && width(b) < 16) {
    for (std::int64_t i = 0; i <= a.high - a.low; ++i) {
      for (std::int64_t j = 0; j <= b.high - b.low; ++j) y = hull(y, whole_at(rule, a.low + i, b.low + j, dtype));
    }
    return y;
  }
  const auto is_small = [](Wholes x) { return x.low > -(std::int64_t{1} << 31) && x.high < std::int64_t{1} << 31; };
  const bool has_extremes_at_corners =
      rule.whole_shape == WholeShape::monotone ||
      (rule.whole_shape == WholeShape::monotone_unless_wrapped && is_small(a) && is_small(b));
  if (!has_extremes_at_corners) return range_of(dtype);
  const auto [low, high] = std::minmax(
      {rule.whole(a.low, b.low), rule.whole(a.low, b.high), rule.whole(a.high, b.low), rule.whole(a.high, b.high)});
  return wrapped_to({low, high}, dtype);
}

}  // namespace tilery::detail

#include "runtime/verify/bounds/interval.hpp"

namespace tilery::detail {
namespace {

bool lies_below(double a, double b) { return a < b || (a == b && std::signbit(a)); }

}  // namespace

Wholes range_of(DType dtype) { return {limits_of(dtype).low, limits_of(dtype).high}; }

Reals hull(Reals a, Reals b) {
  if (may_be_nan(a) || may_be_nan(b)) return is_nan(a) && is_nan(b) ? surely_nan : any_real;
  return {lies_below(a.low, b.low) ? a.low : b.low, lies_below(a.high, b.high) ? b.high : a.high};
}

Reals loosened(Reals x, double relative, double absolute) {
  if (may_be_nan(x)) return x;
  const auto moved = [&](double end, double direction) {
    const auto rounded =
        static_cast<float>(std::isinf(end) ? end : end + direction * (relative * std::fabs(end) + absolute));
    return rounded == 0 ? direction * 0.0 : rounded;
  };
  return {moved(x.low, -1), moved(x.high, 1)};
}

Reals after_roundings(Reals x, double count) { return loosened(x, growth(count), count * least_subnormal); }

Wholes wrapped_to(Wholes x, DType dtype) {
  if (dtype == boolean) return {x.low > 0 || x.high < 0, x.low != 0 || x.high != 0};
  const Wholes range = range_of(dtype);
  if (x.low >= range.low && x.high <= range.high) return x;
  if (x.low != x.high) return range;
  // Only a dtype that is narrower than i64 comes here, and its range is a power of two long.
  const std::int64_t bits = x.low & (range.high - range.low);
  const std::int64_t value = bits > range.high ? bits + 2 * range.low : bits;
  return {value, value};
}

void SumOfReals::add(Reals term) {
  if (is_nan(term) || (term.low == term.high && std::isinf(term.low))) {
    not_finite_ += term.high;
  } else if (is_any(term)) {
    positive_ = HUGE_VAL;
  } else if (term.low != 0 || term.high != 0) {
    ++terms_;
    is_whole_ = is_whole_ && term.low == term.high && term.low == std::floor(term.low);
    finite_ = {finite_.low + term.low, finite_.high + term.high};
    positive_ += std::max(term.high, 0.0);
    negative_ -= std::min(term.low, 0.0);
  }
}

Reals SumOfReals::total(double depth) const {
  if (std::isnan(not_finite_)) return surely_nan;
  const double largest = std::max(positive_, negative_);
  const bool is_exact = terms_ < 2 || (is_whole_ && largest <= 0x1p24);
  const double error = is_exact ? 0 : growth(std::min(terms_ - 1, depth)) * largest;
  if (!(largest + error <= greatest_f32)) return any_real;  // Whether it overflows depends on the order.
  return not_finite_ != 0 ? exactly(not_finite_) : loosened(finite_, 0, error);
}

}  // namespace tilery::detail

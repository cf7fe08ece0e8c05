#include "runtime/verify/exact/scalar_rules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsl/elementwise.hpp"

namespace tilery::detail {
namespace {

using Whole = std::int64_t;
using Bits = std::uint64_t;

Whole wrapping_neg(Whole x) { return static_cast<Whole>(-static_cast<Bits>(x)); }

Whole divisor(Whole b) {
  if (b == 0) throw Error("integer division by zero");
  return b;
}

Whole whole_power(Whole base, Whole exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Bits result = 1, square = base;
  for (Bits rest = exponent; rest != 0; rest >>= 1, square *= square) result *= (rest & 1) != 0 ? square : 1;
  return static_cast<Whole>(result);
}

double python_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// `floor(a / b)` would be wrong where the quotient rounds up to a whole number, and for an infinite divisor.
double python_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// `(1 + tanh(u)) / 2` is `logistic(2u)`, which does not cancel.
double tanh_gelu(double x, double /*unused*/) {
  return x * logistic(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

#define REAL(RESULT) []([[maybe_unused]] double a, [[maybe_unused]] double b) -> double { return RESULT; }
#define WHOLE(RESULT) []([[maybe_unused]] Whole a, [[maybe_unused]] Whole b) { return static_cast<Whole>(RESULT); }
#define BOTH(RESULT) REAL(RESULT), WHOLE(RESULT)

const ScalarRule scalar_rules[] = {
    {&abs_op, REAL(std::fabs(a)), WHOLE(a < 0 ? wrapping_neg(a) : a)},
    {&neg_op, REAL(-a), WHOLE(wrapping_neg(a))},
    {&sign_op, REAL(std::isnan(a) ? a : (a > 0) - (a < 0)), WHOLE((a > 0) - (a < 0))},
    {&relu_op, BOTH(a < 0 ? 0 : a)},
    {&ceil_op, REAL(std::ceil(a)), WHOLE(a)},
    {&floor_op, REAL(std::floor(a)), WHOLE(a)},
    {&round_op, REAL(std::nearbyint(a)), WHOLE(a)},
    {&trunc_op, REAL(std::trunc(a)), WHOLE(a)},
    {&bitwise_not_op, nullptr, WHOLE(~a)},
    {&reciprocal_op, REAL(1 / a)},
    {&sqrt_op, REAL(std::sqrt(a))},
    {&rsqrt_op, REAL(1 / std::sqrt(a))},
    {&exp_op, REAL(std::exp(a))},
    {&exp2_op, REAL(std::exp2(a))},
    {&expm1_op, REAL(std::expm1(a))},
    {&log_op, REAL(std::log(a))},
    {&log2_op, REAL(std::log2(a))},
    {&log1p_op, REAL(std::log1p(a))},
    {&sin_op, REAL(std::sin(a))},
    {&cos_op, REAL(std::cos(a))},
    {&tanh_op, REAL(std::tanh(a))},
    {&erf_op, REAL(std::erf(a))},
    {&sigmoid_op, REAL(logistic(a))},
    {&silu_op, REAL(a* logistic(a))},
    {&gelu_op, REAL(a / 2 * std::erfc(-a / std::numbers::sqrt2))},
    {&leaky_relu_op, REAL(a > 0 ? a : a * b)},
    {&isnan_op, REAL(std::isnan(a)), WHOLE(false)},
    {&isinf_op, REAL(std::isinf(a)), WHOLE(false)},
    {&isfinite_op, REAL(std::isfinite(a)), WHOLE(true)},
    {&logical_not_op, nullptr, WHOLE(a == 0)},
    {&add_op, REAL(a + b), WHOLE(static_cast<Bits>(a) + static_cast<Bits>(b))},
    {&sub_op, REAL(a - b), WHOLE(static_cast<Bits>(a) - static_cast<Bits>(b))},
    {&mul_op, REAL(a* b), WHOLE(static_cast<Bits>(a) * static_cast<Bits>(b))},
    {&div_op, REAL(a / b)},
    {&floor_divide_op, python_quotient, WHOLE(b == -1 ? wrapping_neg(a) : floor_quotient(a, divisor(b)))},
    {&remainder_op, python_remainder, WHOLE(floor_remainder(a, divisor(b)))},
    {&fmod_op, REAL(std::fmod(a, b)), WHOLE(b == -1 ? 0 : a % divisor(b))},
    {&pow_op, REAL(std::pow(a, b)), whole_power},
    {&maximum_op, REAL(a > b || std::isnan(a) ? a : b), WHOLE(std::max(a, b))},
    {&minimum_op, REAL(a < b || std::isnan(a) ? a : b), WHOLE(std::min(a, b))},
    {&eq_op, BOTH(a == b)},
    {&ne_op, BOTH(a != b)},
    {&lt_op, BOTH(a < b)},
    {&le_op, BOTH(a <= b)},
    {&gt_op, BOTH(a > b)},
    {&ge_op, BOTH(a >= b)},
    {&logical_and_op, nullptr, WHOLE(a != 0 && b != 0)},
    {&logical_or_op, nullptr, WHOLE(a != 0 || b != 0)},
    {&bitwise_and_op, nullptr, WHOLE(a& b)},
    {&bitwise_or_op, nullptr, WHOLE(a | b)},
    {&bitwise_xor_op, nullptr, WHOLE(a ^ b)},
    // A narrow type is sign-extended and then wrapped, which shifts its bits out at the counts from its width to 63.
    {&shift_left_op, nullptr, WHOLE(static_cast<Bits>(b) < 64 ? static_cast<Bits>(a) << b : 0)},
    {&shift_right_op, nullptr, WHOLE(a >> std::min<Bits>(b, 63))},
};

#undef REAL
#undef WHOLE
#undef BOTH

}  // namespace

ScalarRule scalar_rule(const OpSignature& op) {
  for (const ScalarRule& rule : scalar_rules) {
    if (*rule.op == op) return rule;
  }
  throw Error("the interpreter has no reference for this op");
}

ScalarRule scalar_rule(const Graph& graph, const Node& node) {
  if (node.is(gelu_op) && node.get<std::string>("approximate") == "tanh") return {&gelu_op, tanh_gelu};
  if (node.is(bitwise_not_op) && graph[node.results[0]].dtype == boolean) return scalar_rule(logical_not_op);
  if (!node.is(cast_op)) return scalar_rule(*node.op);
  const auto& rounding = node.get<std::string>("rounding");
  return scalar_rule(rounding == "trunc"   ? trunc_op
                     : rounding == "floor" ? floor_op
                     : rounding == "ceil"  ? ceil_op
                                           : round_op);
}

}  // namespace tilery::detail

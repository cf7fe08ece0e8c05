#include "runtime/verify/scalar_rules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsl/elementwise.hpp"
#include "runtime/verify/bounds/interval_rules.hpp"

namespace tilery::detail {
namespace {

using enum WholeShape;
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

const ScalarRule scalar_rules[] = {
    {&abs_op, REAL(std::fabs(a)), unary_rounded, WHOLE(a < 0 ? wrapping_neg(a) : a)},
    {&neg_op, REAL(-a), unary_rounded, WHOLE(wrapping_neg(a)), monotone_unless_wrapped},
    {&sign_op, REAL(std::isnan(a) ? a : (a > 0) - (a < 0)), unary_rounded, WHOLE((a > 0) - (a < 0)), monotone},
    {&relu_op, REAL(a < 0 ? 0 : a), unary_rounded, WHOLE(a < 0 ? 0 : a), monotone},
    {&ceil_op, REAL(std::ceil(a)), unary_rounded, WHOLE(a)},
    {&floor_op, REAL(std::floor(a)), unary_rounded, WHOLE(a)},
    {&round_op, REAL(std::nearbyint(a)), unary_rounded, WHOLE(a)},
    {&trunc_op, REAL(std::trunc(a)), unary_rounded, WHOLE(a)},
    {&bitwise_not_op, nullptr, nullptr, WHOLE(~a)},
    {&reciprocal_op, REAL(1 / a), unary_rounded},
    {&sqrt_op, REAL(std::sqrt(a)), unary_rounded},
    {&rsqrt_op, REAL(1 / std::sqrt(a)), unary_4_ulp},
    {&exp_op, REAL(std::exp(a)), unary_4_ulp},
    {&exp2_op, REAL(std::exp2(a)), unary_4_ulp},
    {&expm1_op, REAL(std::expm1(a)), unary_4_ulp},
    {&log_op, REAL(std::log(a)), unary_4_ulp},
    {&log2_op, REAL(std::log2(a)), unary_4_ulp},
    {&log1p_op, REAL(std::log1p(a)), unary_4_ulp},
    {&sin_op, REAL(std::sin(a)), as_wave},
    {&cos_op, REAL(std::cos(a)), as_wave},
    {&tanh_op, REAL(std::tanh(a)), unary_4_ulp},
    {&erf_op, REAL(std::erf(a)), unary_4_ulp},
    {&sigmoid_op, REAL(logistic(a)), as_logistic},
    {&silu_op, REAL(a* logistic(a)), as_logistic_gate},
    {&gelu_op, REAL(a / 2 * std::erfc(-a / std::numbers::sqrt2)), as_normal_gate},
    {&leaky_relu_op, REAL(a > 0 ? a : a * b), as_product},
    {&isnan_op, REAL(std::isnan(a)), unary_rounded, WHOLE(false)},
    {&isinf_op, REAL(std::isinf(a)), unary_rounded, WHOLE(false)},
    {&isfinite_op, REAL(std::isfinite(a)), unary_rounded, WHOLE(true)},
    {&logical_not_op, nullptr, nullptr, WHOLE(a == 0)},
    {&add_op, REAL(a + b), binary_rounded, WHOLE(static_cast<Bits>(a) + static_cast<Bits>(b)), monotone_unless_wrapped},
    {&sub_op, REAL(a - b), binary_rounded, WHOLE(static_cast<Bits>(a) - static_cast<Bits>(b)), monotone_unless_wrapped},
    {&mul_op, REAL(a* b), as_product, WHOLE(static_cast<Bits>(a) * static_cast<Bits>(b)), monotone_unless_wrapped},
    {&div_op, REAL(a / b), binary_rounded},
    {&floor_divide_op, python_quotient, as_floor_quotient,
     WHOLE(b == -1 ? wrapping_neg(a) : floor_quotient(a, divisor(b))), divides},
    {&remainder_op, python_remainder, as_remainder, WHOLE(floor_remainder(a, divisor(b))), divides,
     /*rounds_operands=*/true},
    {&fmod_op, REAL(std::fmod(a, b)), as_remainder, WHOLE(b == -1 ? 0 : a % divisor(b)), divides,
     /*rounds_operands=*/true},
    {&pow_op, REAL(std::pow(a, b)), as_power, whole_power},
    {&maximum_op, REAL(a > b || std::isnan(a) ? a : b), binary_rounded, WHOLE(std::max(a, b)), monotone},
    {&minimum_op, REAL(a < b || std::isnan(a) ? a : b), binary_rounded, WHOLE(std::min(a, b)), monotone},
    {&eq_op, REAL(a == b), as_equality, WHOLE(a == b)},
    {&ne_op, REAL(a != b), as_equality, WHOLE(a != b)},
    {&lt_op, REAL(a < b), binary_rounded, WHOLE(a < b), monotone},
    {&le_op, REAL(a <= b), binary_rounded, WHOLE(a <= b), monotone},
    {&gt_op, REAL(a > b), binary_rounded, WHOLE(a > b), monotone},
    {&ge_op, REAL(a >= b), binary_rounded, WHOLE(a >= b), monotone},
    {&logical_and_op, nullptr, nullptr, WHOLE(a != 0 && b != 0)},
    {&logical_or_op, nullptr, nullptr, WHOLE(a != 0 || b != 0)},
    {&bitwise_and_op, nullptr, nullptr, WHOLE(a& b)},
    {&bitwise_or_op, nullptr, nullptr, WHOLE(a | b)},
    {&bitwise_xor_op, nullptr, nullptr, WHOLE(a ^ b)},
    // A narrow type is sign-extended and then wrapped, which shifts its bits out at the counts from its width to 63.
    {&shift_left_op, nullptr, nullptr, WHOLE(static_cast<Bits>(b) < 64 ? static_cast<Bits>(a) << b : 0)},
    {&shift_right_op, nullptr, nullptr, WHOLE(a >> std::min<Bits>(b, 63))},
};

#undef REAL
#undef WHOLE

}  // namespace

ScalarRule scalar_rule(const OpSignature& op) {
  for (const ScalarRule& rule : scalar_rules) {
    if (*rule.op == op) return rule;
  }
  throw Error("internal error: {} has no row in runtime/verify", op.name);
}

ScalarRule scalar_rule(const Graph& graph, const Node& node) {
  if (node.is(gelu_op) && node.get<std::string>("approximate") == "tanh") return {&gelu_op, tanh_gelu, as_normal_gate};
  if (node.is(bitwise_not_op) && graph[node.results[0]].dtype == boolean) return scalar_rule(logical_not_op);
  return scalar_rule(*node.op);
}

}  // namespace tilery::detail

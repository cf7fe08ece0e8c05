// The elementwise ops. Operands are broadcast and promoted together.
#pragma once

#include <optional>
#include <string>

#include "apply.hpp"
#include "structure.hpp"

namespace tilery {
namespace detail {

void infer_elementwise(Inference& call);
void infer_cast(Inference& call);
void infer_bitcast(Inference& call);

/// The operands of an elementwise node that are promoted together, and the dtype that they are converted to.
[[nodiscard]] std::span<const Argument> promoted_operands(const Node& node);
[[nodiscard]] DType operand_dtype(const Graph& graph, const Node& node);

constexpr OpSignature elementwise(std::string_view name, std::span<const OpParameter> parameters, TypeClass accepts,
                                  Gives gives, std::string_view summary,
                                  void (*infer)(Inference&) = infer_elementwise) {
  return {name, OpKind::elementwise, parameters, infer, accepts, gives, nullptr, summary};
}

inline constexpr OpParameter a_and_b[] = {{"a", Takes::operand}, {"b", Takes::operand}};

}  // namespace detail

// Each line below makes an op's signature, `detail::NAME_op`, and its function.
#define TILERY_UNARY_OP(NAME, ACCEPTS, GIVES, SUMMARY)                                                                 \
  namespace detail {                                                                                                   \
  inline constexpr OpSignature NAME##_op = elementwise(#NAME, x_parameter, TypeClass::ACCEPTS, Gives::GIVES, SUMMARY); \
  }                                                                                                                    \
  inline Tensor NAME(const TensorOperand& x) { return detail::apply_unary(detail::NAME##_op, x); }

#define TILERY_BINARY_OP(NAME, ACCEPTS, GIVES, SUMMARY)                                                            \
  namespace detail {                                                                                               \
  inline constexpr OpSignature NAME##_op = elementwise(#NAME, a_and_b, TypeClass::ACCEPTS, Gives::GIVES, SUMMARY); \
  }                                                                                                                \
  inline Tensor NAME(const Operand& a, const Operand& b) { return detail::apply_binary(detail::NAME##_op, a, b); }

// One side must be a tensor, so that `i + 1` stays an `Int`.
#define TILERY_OPERATOR(SYMBOL, NAME)                                                            \
  inline Tensor operator SYMBOL(const TensorOperand& a, const Operand& b) { return NAME(a, b); } \
  inline Tensor operator SYMBOL(const Scalar& a, const TensorOperand& b) { return NAME(a, b); }

TILERY_UNARY_OP(abs, number, promoted, "The absolute value.")
TILERY_UNARY_OP(neg, number, promoted, "`-x`.")
TILERY_UNARY_OP(sign, number, promoted, "-1, 0 or 1. NaN stays.")
TILERY_UNARY_OP(relu, number, promoted, "`maximum(x, 0)`.")
TILERY_UNARY_OP(ceil, number, promoted, "Rounds up.")
TILERY_UNARY_OP(floor, number, promoted, "Rounds down.")
TILERY_UNARY_OP(round, number, promoted, "Rounds to nearest, ties to even.")
TILERY_UNARY_OP(trunc, number, promoted, "Rounds towards zero.")
TILERY_UNARY_OP(bitwise_not, integer_or_bool, promoted, "Flips every bit; negates a bool.")
TILERY_UNARY_OP(reciprocal, any, floating, "`1 / x`.")
TILERY_UNARY_OP(sqrt, any, floating, "The square root.")
TILERY_UNARY_OP(rsqrt, any, floating, "`1 / sqrt(x)`.")
TILERY_UNARY_OP(exp, any, floating, "e to the power `x`.")
TILERY_UNARY_OP(exp2, any, floating, "2 to the power `x`.")
TILERY_UNARY_OP(expm1, any, floating, "`exp(x) - 1`, accurate near 0.")
TILERY_UNARY_OP(log, any, floating, "The natural logarithm.")
TILERY_UNARY_OP(log2, any, floating, "The logarithm to base 2.")
TILERY_UNARY_OP(log1p, any, floating, "`log(1 + x)`, accurate near 0.")
TILERY_UNARY_OP(sin, any, floating, "The sine.")
TILERY_UNARY_OP(cos, any, floating, "The cosine.")
TILERY_UNARY_OP(tanh, any, floating, "The hyperbolic tangent.")
TILERY_UNARY_OP(erf, any, floating, "The error function.")
TILERY_UNARY_OP(sigmoid, any, floating, "`1 / (1 + exp(-x))`.")
TILERY_UNARY_OP(silu, any, floating, "`x * sigmoid(x)`.")
TILERY_UNARY_OP(isnan, any, verdict, "Whether `x` is NaN.")
TILERY_UNARY_OP(isinf, any, verdict, "Whether `x` is infinite.")
TILERY_UNARY_OP(isfinite, any, verdict, "Whether `x` is neither.")
TILERY_UNARY_OP(logical_not, any, logical, "Whether `x` is 0.")

TILERY_BINARY_OP(add, number, promoted, "`a + b`.")
TILERY_BINARY_OP(sub, number, promoted, "`a - b`.")
TILERY_BINARY_OP(mul, number, promoted, "`a * b`.")
TILERY_BINARY_OP(div, number, floating, "True division.")
TILERY_BINARY_OP(floor_divide, number, promoted, "Division that rounds down.")
TILERY_BINARY_OP(remainder, number, promoted, "The remainder with the sign of `b`.")
TILERY_BINARY_OP(fmod, number, promoted, "The remainder with the sign of `a`.")
TILERY_BINARY_OP(pow, number, promoted, "`a` to the power `b`.")
TILERY_BINARY_OP(maximum, any, promoted, "The greater; NaN if either is NaN.")
TILERY_BINARY_OP(minimum, any, promoted, "The lesser; NaN if either is NaN.")
TILERY_BINARY_OP(eq, any, verdict, "`a == b`.")
TILERY_BINARY_OP(ne, any, verdict, "`a != b`.")
TILERY_BINARY_OP(lt, any, verdict, "`a < b`.")
TILERY_BINARY_OP(le, any, verdict, "`a <= b`.")
TILERY_BINARY_OP(gt, any, verdict, "`a > b`.")
TILERY_BINARY_OP(ge, any, verdict, "`a >= b`.")
TILERY_BINARY_OP(logical_and, any, logical, "Whether neither is 0.")
TILERY_BINARY_OP(logical_or, any, logical, "Whether either is not 0.")
TILERY_BINARY_OP(bitwise_and, integer_or_bool, promoted, "The bits set in both.")
TILERY_BINARY_OP(bitwise_or, integer_or_bool, promoted, "The bits set in either.")
TILERY_BINARY_OP(bitwise_xor, integer_or_bool, promoted, "The bits set in just one.")
TILERY_BINARY_OP(shift_left, integer, promoted, "Shifts `a` left by `b` bits.")
TILERY_BINARY_OP(shift_right, integer, promoted, "Shifts `a` right, keeping its sign.")

TILERY_OPERATOR(+, add)
TILERY_OPERATOR(-, sub)
TILERY_OPERATOR(*, mul)
TILERY_OPERATOR(/, div)
TILERY_OPERATOR(%, remainder)
TILERY_OPERATOR(<<, shift_left)
TILERY_OPERATOR(>>, shift_right)
TILERY_OPERATOR(==, eq)
TILERY_OPERATOR(!=, ne)
TILERY_OPERATOR(<, lt)
TILERY_OPERATOR(<=, le)
TILERY_OPERATOR(>, gt)
TILERY_OPERATOR(>=, ge)
TILERY_OPERATOR(&, bitwise_and)
TILERY_OPERATOR(|, bitwise_or)
TILERY_OPERATOR(^, bitwise_xor)

#undef TILERY_UNARY_OP
#undef TILERY_BINARY_OP
#undef TILERY_OPERATOR

inline Tensor operator-(const TensorOperand& x) { return neg(x); }

namespace detail {

inline constexpr OpParameter gelu_parameters[] = {{"x"}, {"approximate", Takes::word, R"("none")"}};
inline constexpr OpSignature gelu_op =
    elementwise("gelu", gelu_parameters, TypeClass::any, Gives::floating,
                "`x / 2 * (1 + erf(x / sqrt(2)))`, or its tanh form if `approximate` is `tanh`.");

inline constexpr OpParameter leaky_relu_parameters[] = {{"x"}, {"negative_slope", Takes::number, "0.01"}};
inline constexpr OpSignature leaky_relu_op =
    elementwise("leaky_relu", leaky_relu_parameters, TypeClass::any, Gives::floating,
                "`x` where it is positive, else `x * negative_slope`.");

inline constexpr OpParameter where_parameters[] = {{"cond"}, {"a", Takes::operand}, {"b", Takes::operand}};
inline constexpr OpSignature where_op = elementwise("where", where_parameters, TypeClass::any, Gives::promoted,
                                                    "`a` where the bool tensor `cond` is true, else `b`.");

inline constexpr OpParameter clamp_parameters[] = {
    {"x"}, {"min", Takes::operand, "null"}, {"max", Takes::operand, "null"}};
inline constexpr OpSignature clamp_op = elementwise("clamp", clamp_parameters, TypeClass::number, Gives::promoted,
                                                    "`minimum(maximum(x, min), max)`. Needs at least one bound.");

inline constexpr OpParameter cast_parameters[] = {
    {"x"}, {"dtype", Takes::dtype}, {"rounding", Takes::word, R"("trunc")"}};
inline constexpr OpSignature cast_op = elementwise(
    "cast", cast_parameters, TypeClass::any, Gives::promoted,
    "Converts. Float to integer rounds (`trunc`, `nearest_even`, `floor`, `ceil`) and saturates, with 0 for NaN. "
    "Integer to integer wraps.",
    infer_cast);

inline constexpr OpSignature bitcast_op =
    elementwise("bitcast", std::span(cast_parameters).first(2), TypeClass::number, Gives::promoted,
                "The same bits as another dtype of the same size.", infer_bitcast);

}  // namespace detail

struct GeluOptions {
  std::string approximate = "none";
};
inline Tensor gelu(const TensorOperand& x, const GeluOptions& options = {}) {
  return detail::apply(detail::gelu_op, {x, options.approximate});
}

struct LeakyReluOptions {
  Scalar negative_slope = 0.01;
};
inline Tensor leaky_relu(const TensorOperand& x, const LeakyReluOptions& options = {}) {
  return detail::apply(detail::leaky_relu_op, {x, options.negative_slope});
}

inline Tensor where(const TensorOperand& cond, const Operand& a, const Operand& b) {
  return detail::apply(detail::where_op, {cond, a, b});
}

struct ClampOptions {
  std::optional<Operand> min{};
  std::optional<Operand> max{};
};
inline Tensor clamp(const TensorOperand& x, const ClampOptions& options = {}) {
  return detail::apply(detail::clamp_op, {x, options.min, options.max});
}

struct CastOptions {
  std::string rounding = "trunc";
};
inline Tensor cast(const TensorOperand& x, DType dtype, const CastOptions& options = {}) {
  return detail::apply(detail::cast_op, {x, dtype, options.rounding});
}

inline Tensor bitcast(const TensorOperand& x, DType dtype) { return detail::apply(detail::bitcast_op, {x, dtype}); }

}  // namespace tilery

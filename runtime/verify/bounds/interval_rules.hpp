// Each elementwise op on intervals: the hull of its values at the points where it can have an extreme or a NaN.
#pragma once

#include "runtime/verify/scalar_rules.hpp"

namespace tilery::detail {

/// An elementwise op with the accuracy that it owes. A unary op takes its operand twice.
[[nodiscard]] Reals apply_to(const ScalarRule& rule, Reals a, Reals b);
/// The same for operands and a result of `dtype`. A division by zero gives any value.
[[nodiscard]] Wholes apply_to(const ScalarRule& rule, Wholes a, Wholes b, DType dtype);

using RealBound = Reals(const ScalarRule& rule, Reals a, Reals b);

/// For functions that are monotone on either side of 0: correctly rounded, or within 4 ulp.
RealBound unary_rounded, binary_rounded, unary_4_ulp;
/// For functions of other shapes or accuracies. A gate is `x` times a distribution function of `x`.
RealBound as_wave, as_logistic, as_logistic_gate, as_normal_gate;
RealBound as_product, as_floor_quotient, as_remainder, as_power, as_equality;

}  // namespace tilery::detail

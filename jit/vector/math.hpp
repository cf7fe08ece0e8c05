// The math functions, built from the primitives. docs/accuracy.md gives their errors.
#pragma once

#include "jit/vector/values.hpp"

namespace tilery::detail::lanes {

Floats exp(Floats x);
Floats exp2(Floats x);
Floats expm1(Floats x);
Floats log(Floats x);
Floats log2(Floats x);
Floats log1p(Floats x);
Floats sin(Floats x);
Floats cos(Floats x);
Floats tanh(Floats x);
Floats erf(Floats x);
Floats sigmoid(Floats x);
Floats silu(Floats x);
Floats gelu(Floats x);
Floats gelu_tanh(Floats x);
Floats pow(Floats base, Floats exponent);

}  // namespace tilery::detail::lanes

#pragma once

#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {

Bounds bound_quantize(const BoundsCall& call);
Bounds bound_dequantize(const BoundsCall& call);
Bounds bound_quantized_matmul(const BoundsCall& call);

}  // namespace tilery::detail

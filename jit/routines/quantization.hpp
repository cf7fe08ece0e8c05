// Routines between floats and the u8 blocks of a format, along the last dim. They take any strides.
#pragma once

#include "jit/routines/formats/format.hpp"
#include "jit/step/core.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail::routines {

/// `values` is f32.
void quantize(const TensorRef& values, const BlockFormat& format, const TensorRef& blocks, Core& core);
void dequantize(const TensorRef& blocks, const BlockFormat& format, const TensorRef& values, Core& core);

/// `format.unpack` for a block whose bytes lie `stride` apart.
void unpack_block(const std::byte* block, std::int64_t stride, const BlockFormat& format, UnpackedBlock& terms);

}  // namespace tilery::detail::routines

// A product with few columns is computed as its transpose, which has few rows and reads the long operand once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/blocking.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// The same sums, with the roles of the operands exchanged. It has no offsets or scales.
[[nodiscard]] MatrixProduct transposed(const MatrixProduct& product);

/// The scratch that `multiply_by_transposed_panels` needs.
[[nodiscard]] std::int64_t transposed_scratch_bytes(const Blocking& blocking, PanelFormat format);

/// Computes the transpose of a tile of f32 sums in scratch, and copies it out.
void multiply_by_transposed_panels(const MatrixProduct& tile, const Blocking& blocking, MicroKernels& kernels,
                                   std::byte* scratch);

}  // namespace tilery::detail

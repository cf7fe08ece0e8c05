#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/blocking.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// How micro-kernels turn the elements of `b` into words.
[[nodiscard]] Widen widening_of_b(DType a, DType b, Multiply multiply);

/// The scratch that `multiply_by_panels` needs.
[[nodiscard]] std::int64_t panel_scratch_bytes(const Blocking& blocking, PanelFormat format);

/// Computes one tile with micro-kernels. `packed` is its `b` in a packed constant, or has no data.
///
///     for each block of k:             `a` becomes words, unless it can be read in place
///       for each group of columns:     `b` is read packed or in place, or else is packed now
///         for each strip of rows:      one call; the first widens `b` and keeps it in cache for the others
void multiply_by_panels(const MatrixProduct& tile, const Panels& packed, const Blocking& blocking,
                        MicroKernels& kernels, std::byte* scratch);

}  // namespace tilery::detail

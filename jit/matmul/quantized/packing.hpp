// Turns the blocks of a file into the layouts of layout.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/quantized/kernels.hpp"

namespace tilery::detail::quantized {

/// Packs the first blocks of up to 16 columns of `b`, each of which is the bytes of a row of the weight. Zeros fill the
/// rest of the panel.
void pack_panel(const Matrix& b, std::int64_t blocks, std::int64_t columns, const BlockFormat& format,
                std::byte* panel);

/// Writes rows of `q8_0` blocks with `k` values as one strip.
void pack_strip(const Matrix& a, std::int64_t rows, std::int64_t k, int group, const Kernels& kernels,
                std::byte* strip);

}  // namespace tilery::detail::quantized

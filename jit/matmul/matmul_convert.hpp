// Turns operands into words, for every back end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// The distance between rows of `steps` words that `widen_rows` fills. It is an odd number of cache lines, so that the
/// rows share no cache set, with at least a word to spare.
constexpr std::int64_t word_row_stride(std::int64_t steps) {
  return ((steps * word_bytes / cache_line + 2) | 1) * cache_line;
}

/// Writes `rows` by `k` of `source`, which has any strides, as rows of words. Zeros follow, up to a whole vector.
void widen_rows(const Matrix& source, std::int64_t rows, std::int64_t k, Multiply multiply, std::byte* words,
                std::int64_t stride);

/// Writes `k` by `n` of `b`, which has adjacent rows, as panels of words that lie one after the other.
/// `offsets`, unless null, has a float to add to each column.
void transpose_to_panels(const Matrix& b, std::int64_t k, std::int64_t n, const float* offsets, Multiply multiply,
                         std::int64_t panel_columns, std::byte* panels);

/// The sum of the bytes of `steps` words that `widen_rows` wrote, modulo 2^32.
[[nodiscard]] std::uint32_t sum_of_bytes(const std::byte* words, std::int64_t steps, bool is_signed);

}  // namespace tilery::detail

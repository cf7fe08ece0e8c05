// Loops that run at the limits of one core, with the widest vectors that it has. Timing them gives the roofline.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilery::detail {

/// Gives the number of operations that it did, where a multiply-add counts as two.
double repeat_float_multiply_adds(std::int64_t rounds);

/// Sizes are multiples of `peak_block_bytes`.
inline constexpr std::size_t peak_block_bytes = 256;
void read_at_peak(const std::byte* source, std::size_t bytes);
void copy_at_peak(const std::byte* source, std::byte* target, std::size_t bytes);

}  // namespace tilery::detail

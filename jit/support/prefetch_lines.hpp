#pragma once

#include <cstdint>

namespace tilery::detail {

/// Asks for `count` pieces of memory that are `stride` bytes apart, all at once, so that their cache misses overlap.
/// Pieces that lie close together are left to the CPU.
inline void prefetch_lines(std::uintptr_t first, std::int64_t count, std::int64_t stride, std::int64_t bytes) {
  if (stride <= 2 * bytes && stride >= 0) return;
  for (; count > 0; --count, first += stride) {
    for (std::uintptr_t line = first & -64; line < first + bytes; line += 64) {
      // A compiler may take a function that only prefetches for one without effect, and drop the call.
      asm volatile("");
      __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
    }
  }
}

}  // namespace tilery::detail

// Recurrences as one would write them by hand. They are compiled with -O3 -march=native.
#pragma once

#include <cstdint>

namespace tilery::bench {

inline constexpr int state_size = 16;

/// `x` and `y` are [steps, state_size].
void moving_average_in_cpp(const float* x, float* y, std::int64_t steps);

struct ScanArrays {
  const float *x, *delta;  ///< [steps, channels], like `y`.
  const float* a;          ///< [channels, state_size]
  const float *b, *c;      ///< [steps, state_size]
  float* y;
  std::int64_t steps, channels;
};

/// Null without AVX2. The channels must be a multiple of 64.
extern void (*const scan_in_intrinsics)(const ScanArrays& arrays, int cores);

}  // namespace tilery::bench

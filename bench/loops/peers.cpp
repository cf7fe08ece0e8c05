#include "bench/loops/peers.hpp"

#include <array>

#if defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#endif

namespace tilery::bench {

void moving_average_in_cpp(const float* __restrict x, float* __restrict y, std::int64_t steps) {
  std::array<float, state_size> state{};
  for (std::int64_t t = 0; t < steps; ++t, x += state_size, y += state_size) {
    for (int n = 0; n < state_size; ++n) y[n] = state[n] = state[n] * 0.9F + x[n];
  }
}

#if defined(__AVX2__) && defined(__FMA__)
namespace {

/// Good to a few units in the last place, for x in [-87, 0].
__m256 exp_of_negative(__m256 x) {
  const __m256 rounder = _mm256_set1_ps(0x1.8p23F);
  const __m256 shifted = _mm256_fmadd_ps(x, _mm256_set1_ps(1.44269504F), rounder);
  const __m256 rest = _mm256_fnmadd_ps(_mm256_sub_ps(shifted, rounder), _mm256_set1_ps(0.693147181F), x);
  __m256 sum = _mm256_set1_ps(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    sum = _mm256_fmadd_ps(sum, rest, _mm256_set1_ps(term));
  }
  const __m256i exponent = _mm256_slli_epi32(_mm256_castps_si256(shifted), 23);
  return _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), exponent));
}

/// The lanes are channels, so no sum runs across them.
void scan_block(const ScanArrays& in, std::int64_t first) {
  constexpr int block = 64, lanes = 8;
  alignas(32) float state[state_size][block] = {}, a[state_size][block];
  for (int n = 0; n < state_size; ++n) {
    for (int d = 0; d < block; ++d) a[n][d] = in.a[(first + d) * state_size + n];
  }
  for (std::int64_t t = 0; t < in.steps; ++t) {
    for (int d = 0; d < block; d += lanes) {
      const std::int64_t at = t * in.channels + first + d, ahead = t + 4 < in.steps ? at + 4 * in.channels : at;
      for (const float* array : {in.x, in.delta, static_cast<const float*>(in.y)}) __builtin_prefetch(array + ahead);
      const __m256 dt = _mm256_loadu_ps(in.delta + at), input = _mm256_mul_ps(dt, _mm256_loadu_ps(in.x + at));
      __m256 total = _mm256_setzero_ps();
      for (int n = 0; n < state_size; ++n) {
        const __m256 decay = exp_of_negative(_mm256_mul_ps(dt, _mm256_load_ps(&a[n][d])));
        const __m256 gain = _mm256_mul_ps(input, _mm256_set1_ps(in.b[t * state_size + n]));
        const __m256 next = _mm256_fmadd_ps(decay, _mm256_load_ps(&state[n][d]), gain);
        _mm256_store_ps(&state[n][d], next);
        total = _mm256_fmadd_ps(next, _mm256_set1_ps(in.c[t * state_size + n]), total);
      }
      _mm256_storeu_ps(in.y + at, total);
    }
  }
}

void scan_with_avx2(const ScanArrays& arrays, [[maybe_unused]] int cores) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(cores) if (cores > 1)
#endif
  for (std::int64_t first = 0; first < arrays.channels; first += 64) scan_block(arrays, first);
}

}  // namespace

void (*const scan_in_intrinsics)(const ScanArrays&, int) = scan_with_avx2;
#else
void (*const scan_in_intrinsics)(const ScanArrays&, int) = nullptr;
#endif

}  // namespace tilery::bench

#include "jit/backends/portable/peak_loops.hpp"

#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/peak_loops.cpp"
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

constexpr std::size_t vector_bytes = word_lanes * word_bytes;

// These two hide a value from the optimiser, which would otherwise drop the loops.
HWY_INLINE Words opaque_zero() {
  const volatile std::uint32_t zero = 0;
  return hn::Set(WordTag(), zero);
}

HWY_INLINE void keep(Words words) {
  [[maybe_unused]] const volatile std::uint32_t kept = hn::GetLane(hn::SumOfLanes(WordTag(), words));
}

}  // namespace

double repeat_floats(std::int64_t rounds) {
  constexpr int chains = 12;  // Enough to cover the latency on two units, and few enough for 16 registers.
  const Words factor = opaque_zero();
  hn::Vec<FloatTag> sums[chains];
  for (auto& sum : sums) sum = hn::BitCast(FloatTag(), opaque_zero());
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int chain = 0; chain < chains; ++chain) {
      sums[chain] = multiply_add(hn::BitCast(WordTag(), sums[chain]), factor, sums[chain]);
    }
  }
  for (const auto& sum : sums) keep(hn::BitCast(WordTag(), sum));
  return static_cast<double>(2 * rounds * chains * word_lanes);
}

void read_vectors(const std::byte* source, std::size_t bytes) {
  Words even = hn::Zero(WordTag());
  Words odd = even;
  for (const std::byte* block = source; block < source + bytes; block += peak_block_bytes) {
#pragma GCC unroll 8
    for (std::size_t offset = 0; offset < peak_block_bytes; offset += 2 * vector_bytes) {
      even = hn::Or(even, load_words<Widen::none>(block + offset));
      odd = hn::Or(odd, load_words<Widen::none>(block + offset + vector_bytes));
    }
  }
  keep(hn::Or(even, odd));
}

void copy_vectors(const std::byte* source, std::byte* target, std::size_t bytes) {
  const Words zero = opaque_zero();  // Without it the loop would become a call of memcpy.
#pragma GCC unroll 4
  for (std::size_t offset = 0; offset < bytes; offset += vector_bytes) {
    store_words(hn::Or(load_words<Widen::none>(source + offset), zero), target + offset);
  }
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(repeat_floats);
HWY_EXPORT(read_vectors);
HWY_EXPORT(copy_vectors);

double repeat_float_multiply_adds(std::int64_t rounds) { return HWY_DYNAMIC_DISPATCH(repeat_floats)(rounds); }
void read_at_peak(const std::byte* source, std::size_t bytes) { HWY_DYNAMIC_DISPATCH(read_vectors)(source, bytes); }

void copy_at_peak(const std::byte* source, std::byte* target, std::size_t bytes) {
  HWY_DYNAMIC_DISPATCH(copy_vectors)(source, target, bytes);
}

}  // namespace tilery::detail
#endif

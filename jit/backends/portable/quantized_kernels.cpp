#include "jit/backends/portable/quantized_kernels.hpp"

#include <map>
#include <mutex>

#include "dsl/error.hpp"
#include "jit/routines/loop_nest.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/quantized_kernels.cpp"
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

using namespace quantized;
using routines::load;

constexpr int panel_parts = panel_columns / word_lanes;

/// The second and fourth byte of each word, as a pair of i16.
HWY_INLINE Words odd_bytes(Words words) {
#if HWY_TARGET == HWY_SCALAR
  const auto half = [words](int shift) -> std::uint32_t {
    return static_cast<std::uint16_t>(static_cast<std::int8_t>(hn::GetLane(words) >> shift));
  };
  return hn::Set(WordTag(), half(8) | half(24) << 16);
#else
  return hn::BitCast(WordTag(), hn::ShiftRight<8>(hn::BitCast(hn::Repartition<std::int16_t, WordTag>(), words)));
#endif
}

HWY_INLINE Words even_bytes(Words words) { return odd_bytes(hn::ShiftLeft<8>(words)); }

template <bool has_min>
HWY_INLINE void add_to_float_sums(const hn::Vec<IntTag>* sums, const std::byte* a, const std::byte* b, float* out) {
  const FloatTag tag;
  const auto of_row = [a](int offset) { return load<float>(a + offset); };
  for (std::int64_t first = 0; first < panel_columns; first += word_lanes) {
    const auto* columns = reinterpret_cast<const float*>(b) + first;
    const auto scaled = hn::Mul(hn::ConvertTo(tag, *sums++), hn::LoadU(tag, columns));
    auto total = hn::MulAdd(scaled, hn::Set(tag, of_row(RowLayout::scale)), hn::LoadU(tag, out + first));
    if constexpr (has_min) {
      const auto mins = hn::LoadU(tag, columns + ExpandedLayout::mins / word_bytes);
      total = hn::MulAdd(mins, hn::Set(tag, of_row(RowLayout::scaled_sum)), total);
    }
    hn::StoreU(total, tag, out + first);
  }
}

template <int rows, int group, bool has_min>
void multiply_expanded(const std::byte* a, const std::byte* b, std::int64_t groups, std::byte* out,
                       std::int64_t stride) {
  constexpr ExpandedLayout layout{{.values = group, .group = group, .bits = 8, .has_min = has_min}};
  constexpr std::int64_t row_bytes = RowLayout::bytes(group);
  for (; groups > 0; --groups, a += rows * row_bytes, b += layout.bytes()) {
    hn::Vec<IntTag> sums[rows][panel_parts];
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) {
      for (auto& sum : sums[row])
        sum = hn::Set(IntTag(), load<std::int32_t>(a + row * row_bytes + RowLayout::first_sum));
    }
    for (int step = 0; step < group / step_values; ++step) {
      Words even[panel_parts], odd[panel_parts];
#pragma GCC unroll 4
      for (int part = 0; part < panel_parts; ++part) {
        const Words codes = load_words<Widen::none>(b + layout.step(step) + part * word_lanes * word_bytes);
        even[part] = even_bytes(codes);
        odd[part] = odd_bytes(codes);
      }
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        const Words word =
            hn::Set(WordTag(), load<std::uint32_t>(a + row * row_bytes + RowLayout::codes + step * word_bytes));
#pragma GCC unroll 4
        for (int part = 0; part < panel_parts; ++part)
          sums[row][part] =
              multiply_add(odd_bytes(word), odd[part], multiply_add(even_bytes(word), even[part], sums[row][part]));
      }
    }
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row)
      add_to_float_sums<has_min>(sums[row], a + row * row_bytes, b, reinterpret_cast<float*>(out + row * stride));
  }
}

template <int group, bool has_min>
std::vector<Kernel> kernels_by_rows() {
  return {multiply_expanded<1, group, has_min>, multiply_expanded<2, group, has_min>,
          multiply_expanded<3, group, has_min>, multiply_expanded<4, group, has_min>};
}

}  // namespace

quantized::Kernels kernels_of_coding(const Coding& coding) {
  const auto by_rows = coding.group == 16 ? (coding.has_min ? kernels_by_rows<16, true> : kernels_by_rows<16, false>)
                                          : (coding.has_min ? kernels_by_rows<32, true> : kernels_by_rows<32, false>);
  return {
      .name = message("{} i16 pairs", hwy::TargetName(HWY_TARGET)), .excess = centre_of(coding), .expanded = by_rows()};
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(kernels_of_coding);

const quantized::Kernels& quantized::portable_kernels(const Coding& coding) {
  auto& all = lasting([] { return std::map<Coding, Kernels>(); });
  const std::lock_guard lock(fork_safe_mutex<Kernels>());
  if (const auto found = all.find(coding); found != all.end()) return found->second;
  return all[coding] = HWY_DYNAMIC_DISPATCH(kernels_of_coding)(coding);
}

}  // namespace tilery::detail
#endif

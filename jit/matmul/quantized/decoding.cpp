#include "jit/matmul/quantized/decoding.hpp"

#include "jit/matmul/matmul_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/matmul/quantized/decoding.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

using namespace quantized;
using Floats = hn::Vec<FloatTag>;

/// One vector of the columns of a packed block.
template <int bits>
class PackedColumns {
 public:
  HWY_INLINE PackedColumns(const Coding& coding, const std::byte* block, std::int64_t first)
      : layout_{coding}, block_(block), first_(first), runs_(block + layout_.run(0) + first * word_bytes) {}

  [[nodiscard]] HWY_INLINE Floats scales(int group) const {
    return times_factors(PackedLayout::scales, layout_.scale_factors(group));
  }

  /// The values of the code `origin`.
  [[nodiscard]] HWY_INLINE Floats values_at(int origin, int group, Floats scales) const {
    const Floats shift = hn::Mul(scales, hn::Set(FloatTag(), static_cast<float>(origin - layout_.coding.zero)));
    if (!layout_.coding.has_min) return shift;
    return hn::Add(shift, times_factors(PackedLayout::mins, layout_.min_factors(group)));
  }

  /// The codes of a step of a run.
  template <int step>
  [[nodiscard]] HWY_INLINE Words codes(std::int64_t run) const {
    constexpr BitField low = low_bits(bits, step), high = high_bits(bits, step);
    const std::byte* lines = runs_ + run * bits * step_bytes;
    const Words words = load_words<Widen::none>(lines + low.offset);
    if constexpr (bits == 8) return words;
    const Words nibbles = hn::And(hn::ShiftRight<low.shift>(words), hn::Set(WordTag(), 0x0f0f0f0f));
    if constexpr (has_high_bits(bits)) {
      Words more = load_words<Widen::none>(lines + high.offset);
      if constexpr (high.shift < 4) more = hn::ShiftLeft<4 - high.shift>(more);
      if constexpr (high.shift > 4) more = hn::ShiftRight<high.shift - 4>(more);
      return hn::Or(nibbles, hn::And(more, hn::Set(WordTag(), bits == 5 ? 0x10101010 : 0x30303030)));
    }
    return nibbles;
  }

 private:
  [[nodiscard]] HWY_INLINE Floats times_factors(int halves, int factors) const {
    const Floats whole = hn::BitCast(FloatTag(), load_f16(block_ + halves + 2 * first_));
    if (!layout_.coding.has_factors()) return whole;
    return hn::Mul(whole, hn::BitCast(FloatTag(), load_words<Widen::i8>(block_ + factors + first_)));
  }

  PackedLayout layout_;
  const std::byte* block_;
  std::int64_t first_;
  const std::byte* runs_;
};

/// Hands `sink` each group of a vector of columns, and then the group's steps. Half a run is the least group.
template <int bits, class Sink>
HWY_INLINE void read_block(const Coding& coding, const std::byte* block, std::int64_t first, Sink& sink) {
  const PackedColumns<bits> columns(coding, block, first);
  for (int run = 0, group = 0; run < coding.values / run_values; ++run) {
    sink.begin_group(columns, group++);
    sink.take(columns.template codes<0>(run));
    sink.take(columns.template codes<1>(run));
    sink.take(columns.template codes<2>(run));
    sink.take(columns.template codes<3>(run));
    if (coding.group < run_values) sink.begin_group(columns, group++);
    sink.take(columns.template codes<4>(run));
    sink.take(columns.template codes<5>(run));
    sink.take(columns.template codes<6>(run));
    sink.take(columns.template codes<7>(run));
  }
}

struct Expander {
  int centre;
  bool has_min;
  std::byte* next;

  template <class Columns>
  HWY_INLINE void begin_group(const Columns& columns, int group) {
    const Floats scales = columns.scales(group);
    take(hn::BitCast(WordTag(), scales));
    if (has_min) take(hn::BitCast(WordTag(), columns.values_at(centre, group, scales)));
  }
  HWY_INLINE void take(Words words) {
    store_words(words, next);
    next += step_bytes;
  }
};

/// The product of a code and its scale is exact, so these are the very values that `dequantize` gives.
struct GroupValues {
  Floats scales, offsets;

  template <class Columns>
  HWY_INLINE void begin_group(const Columns& columns, int group) {
    scales = columns.scales(group);
    offsets = columns.values_at(0, group, scales);
  }
  template <int byte>
  [[nodiscard]] HWY_INLINE Floats of(Words codes) const {
    const auto code = hn::ShiftRight<24>(hn::BitCast(IntTag(), hn::ShiftLeft<24 - 8 * byte>(codes)));
    return hn::MulAdd(hn::ConvertTo(FloatTag(), code), scales, offsets);
  }
};

struct Widener : GroupValues {
  std::byte* next;
  std::int64_t stride;

  HWY_INLINE void take(Words codes) {
    put(of<0>(codes));
    put(of<1>(codes));
    put(of<2>(codes));
    put(of<3>(codes));
  }
  HWY_INLINE void put(Floats values) {
    hn::StoreU(values, FloatTag(), reinterpret_cast<float*>(next));
    next += stride;
  }
};

/// Four sums hide the latency of their additions.
struct RowMultiplier : GroupValues {
  Floats sums[step_values];
  const float* row;

  HWY_INLINE void take(Words codes) {
    sums[0] = hn::MulAdd(of<0>(codes), hn::Set(FloatTag(), row[0]), sums[0]);
    sums[1] = hn::MulAdd(of<1>(codes), hn::Set(FloatTag(), row[1]), sums[1]);
    sums[2] = hn::MulAdd(of<2>(codes), hn::Set(FloatTag(), row[2]), sums[2]);
    sums[3] = hn::MulAdd(of<3>(codes), hn::Set(FloatTag(), row[3]), sums[3]);
    row += step_values;
  }
};

HWY_INLINE void fetch_ahead_of(const std::byte* block, int bytes) {
  constexpr int distance = 2048;
  for (int offset = 0; offset < bytes; offset += cache_line)
    hwy::Prefetch(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(block) + distance + offset));
}

template <int bits>
void expand(const Coding& shared, const std::byte* packed, std::int64_t blocks, std::byte* expanded) {
  const Coding coding = shared;  // No store can change a copy.
  const int bytes = PackedLayout{coding}.bytes(), expanded_bytes = ExpandedLayout{coding}.bytes() * coding.groups();
  for (; blocks > 0; --blocks, packed += bytes, expanded += expanded_bytes) {
    fetch_ahead_of(packed, bytes);
    for (std::int64_t first = 0; first < panel_columns; first += word_lanes) {
      Expander sink{centre_of(coding), coding.has_min, expanded + first * word_bytes};
      read_block<bits>(coding, packed, first, sink);
    }
  }
}

template <int bits>
void widen(const Coding& shared, const std::byte* packed, std::int64_t blocks, std::byte* values, std::int64_t stride) {
  const Coding coding = shared;
  const int bytes = PackedLayout{coding}.bytes();
  const Floats zero = hn::Zero(FloatTag());
  for (; blocks > 0; --blocks, packed += bytes, values += coding.values * stride) {
    fetch_ahead_of(packed, bytes);
    for (std::int64_t first = 0; first < panel_columns; first += word_lanes) {
      Widener sink{{zero, zero}, values + first * word_bytes, stride};
      read_block<bits>(coding, packed, first, sink);
    }
  }
}

template <int bits>
void multiply_row(const Coding& shared, const std::byte* packed, std::int64_t blocks, const float* row, float* sums) {
  const Coding coding = shared;
  const int bytes = PackedLayout{coding}.bytes();
  const FloatTag tag;
  const Floats zero = hn::Zero(tag);
  for (; blocks > 0; --blocks, packed += bytes, row += coding.values) {
    fetch_ahead_of(packed, bytes);
    for (std::int64_t first = 0; first < panel_columns; first += word_lanes) {
      RowMultiplier sink{{zero, zero}, {zero, zero, zero, zero}, row};
      read_block<bits>(coding, packed, first, sink);
      const Floats sum = hn::Add(hn::Add(sink.sums[0], sink.sums[1]), hn::Add(sink.sums[2], sink.sums[3]));
      hn::StoreU(hn::Add(hn::LoadU(tag, sums + first), sum), tag, sums + first);
    }
  }
}

}  // namespace

quantized::Decoders decoders_of_codes(int bits) {
  switch (bits) {
    case 4: return {expand<4>, widen<4>, multiply_row<4>};
    case 5: return {expand<5>, widen<5>, multiply_row<5>};
    case 6: return {expand<6>, widen<6>, multiply_row<6>};
    default: return {expand<8>, widen<8>, multiply_row<8>};
  }
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(decoders_of_codes);

quantized::Decoders quantized::decoders_for(const Coding& coding) {
  return HWY_DYNAMIC_DISPATCH(decoders_of_codes)(coding.bits);
}

}  // namespace tilery::detail
#endif

#include "jit/matmul/quantized/decoding.hpp"

#include <algorithm>

#include "jit/support/sized_vectors.hpp"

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

template <int byte, bool is_signed>
HWY_INLINE Floats code_in(Words codes) {
  const Words raised = hn::ShiftLeft<24 - 8 * byte>(codes);
  if constexpr (is_signed) return hn::ConvertTo(FloatTag(), hn::ShiftRight<24>(hn::BitCast(IntTag(), raised)));
  return hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), hn::ShiftRight<24>(raised)));
}

/// The product of a code and its scale is exact, so these are the very values that `dequantize` gives.
struct BlockValues {
  Floats scales, offsets;

  template <class Columns>
  HWY_INLINE void begin_group(const Columns& columns, int group) {
    scales = columns.scales(group);
    offsets = columns.values_at(0, group, scales);
  }
  template <int byte>
  [[nodiscard]] HWY_INLINE Floats of(Words codes) const {
    return hn::MulAdd(code_in<byte, true>(codes), scales, offsets);
  }
};

template <bool is_signed>
struct ByteValues {
  Floats before, scales, after;

  /// `place` is that of the group's terms for the first of these columns.
  HWY_INLINE void begin_group(const ScaledBytes& panel, std::int64_t place) {
    const FloatTag tag;
    scales = hn::LoadU(tag, panel.scales + place);
    before = after = hn::Zero(tag);
    if (panel.offsets == nullptr) return;
    const Floats offsets = hn::LoadU(tag, panel.offsets + place);
    (panel.grouping.offsets_last ? after : before) = panel.grouping.subtracts ? hn::Neg(offsets) : offsets;
  }
  template <int byte>
  [[nodiscard]] HWY_INLINE Floats of(Words codes) const {
    return hn::MulAdd(hn::Add(code_in<byte, is_signed>(codes), before), scales, after);
  }
};

template <class Values>
struct Widener : Values {
  std::byte* next;
  std::int64_t stride;

  HWY_INLINE void take(Words codes) {
    put(this->template of<0>(codes));
    put(this->template of<1>(codes));
    put(this->template of<2>(codes));
    put(this->template of<3>(codes));
  }
  HWY_INLINE void put(Floats values) {
    hn::StoreU(values, FloatTag(), reinterpret_cast<float*>(next));
    next += stride;
  }
};

/// Four sums hide the latency of their additions.
template <class Values>
struct RowMultiplier : Values {
  const float* row;
  Floats sums[step_values] = {hn::Zero(FloatTag()), hn::Zero(FloatTag()), hn::Zero(FloatTag()), hn::Zero(FloatTag())};

  HWY_INLINE void take(Words codes) {
    sums[0] = hn::MulAdd(this->template of<0>(codes), hn::Set(FloatTag(), row[0]), sums[0]);
    sums[1] = hn::MulAdd(this->template of<1>(codes), hn::Set(FloatTag(), row[1]), sums[1]);
    sums[2] = hn::MulAdd(this->template of<2>(codes), hn::Set(FloatTag(), row[2]), sums[2]);
    sums[3] = hn::MulAdd(this->template of<3>(codes), hn::Set(FloatTag(), row[3]), sums[3]);
    row += step_values;
  }
  HWY_INLINE void add_to(float* totals) const {
    const Floats sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    hn::StoreU(hn::Add(hn::LoadU(FloatTag(), totals), sum), FloatTag(), totals);
  }
};

HWY_INLINE void fetch_ahead_of(const std::byte* start, std::int64_t bytes) {
  for (std::int64_t offset = 0; offset < bytes; offset += cache_line)
    hwy::Prefetch(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(start) + prefetch_distance + offset));
}

/// Calls `visit(block, number, first)` for each block, and for the first column of each of its vectors.
template <class Visit>
HWY_INLINE void for_each_vector(const PackedBlocks& panel, const Visit& visit) {
  const std::int64_t bytes = PackedLayout{panel.coding}.bytes();
  for (std::int64_t number = 0; number < panel.count; ++number) {
    fetch_ahead_of(panel.data + number * bytes, bytes);
    for (std::int64_t first = 0; first < panel_columns; first += word_lanes)
      visit(panel.data + number * bytes, number, first);
  }
}

template <int bits>
void expand_blocks(PackedBlocks panel, std::byte* expanded) {
  const Coding coding = panel.coding;  // No store can change a copy.
  const int bytes = ExpandedLayout{coding}.bytes() * coding.groups();
  for_each_vector(panel, [=](const std::byte* block, std::int64_t number, std::int64_t first) HWY_ATTR {
    Expander sink{centre_of(coding), coding.has_min, expanded + number * bytes + first * word_bytes};
    read_block<bits>(coding, block, first, sink);
  });
}

template <int bits>
void widen_blocks(PackedBlocks panel, std::byte* values, std::int64_t stride) {
  for_each_vector(
      panel, [=, coding = panel.coding](const std::byte* block, std::int64_t number, std::int64_t first) HWY_ATTR {
        Widener<BlockValues> sink{{}, values + number * coding.values * stride + first * word_bytes, stride};
        read_block<bits>(coding, block, first, sink);
      });
}

template <int bits>
void multiply_by_blocks(PackedBlocks panel, const float* row, float* sums) {
  for_each_vector(panel,
                  [=, coding = panel.coding](const std::byte* block, std::int64_t number, std::int64_t first) HWY_ATTR {
                    RowMultiplier<BlockValues> sink{{}, row + number * coding.values};
                    read_block<bits>(coding, block, first, sink);
                    sink.add_to(sums + first);
                  });
}

/// Hands each group of each vector of columns to the sink that `begin(step, first)` gives, and that to `end`.
template <class Begin, class End>
HWY_INLINE void read_groups(const ScaledBytes& panel, const Begin& begin, const End& end) {
  std::int64_t place = 0, steps = panel.first_steps;
  for (std::int64_t done = 0; done < panel.steps; done += steps, steps = panel.grouping.size / step_values) {
    const std::int64_t stop = std::min(done + steps, panel.steps);
    for (std::int64_t first = 0; first < panel_columns; first += word_lanes, place += word_lanes) {
      auto sink = begin(done, first);
      sink.begin_group(panel, place);
      for (std::int64_t step = done; step < stop; ++step) {
        fetch_ahead_of(panel.codes + step * step_bytes, step_bytes);
        sink.take(load_words<Widen::none>(panel.codes + step * step_bytes + first * word_bytes));
      }
      end(sink, first);
    }
  }
}

template <bool is_signed>
void widen_bytes(ScaledBytes panel, std::byte* values, std::int64_t stride) {
  using Sink = Widener<ByteValues<is_signed>>;
  read_groups(
      panel,
      [=](std::int64_t step, std::int64_t first) HWY_ATTR {
        return Sink{{}, values + step * step_values * stride + first * word_bytes, stride};
      },
      [](const Sink& /*sink*/, std::int64_t /*first*/) {});
}

template <bool is_signed>
void multiply_by_bytes(ScaledBytes panel, const float* row, float* sums) {
  using Sink = RowMultiplier<ByteValues<is_signed>>;
  read_groups(
      panel,
      [=](std::int64_t step, std::int64_t /*first*/) HWY_ATTR {
        return Sink{{}, row + step * step_values};
      },
      [=](const Sink& sink, std::int64_t first) HWY_ATTR { sink.add_to(sums + first); });
}

template <int bits>
constexpr BlockDecoders decoders_of{{widen_blocks<bits>, multiply_by_blocks<bits>}, expand_blocks<bits>};

}  // namespace

quantized::BlockDecoders decoders_of_blocks(int bits) {
  switch (bits) {
    case 4: return decoders_of<4>;
    case 5: return decoders_of<5>;
    case 6: return decoders_of<6>;
    default: return decoders_of<8>;
  }
}

quantized::Decoders<quantized::ScaledBytes> decoders_of_bytes(bool is_signed) {
  if (is_signed) return {widen_bytes<true>, multiply_by_bytes<true>};
  return {widen_bytes<false>, multiply_by_bytes<false>};
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(decoders_of_blocks);
HWY_EXPORT(decoders_of_bytes);

quantized::BlockDecoders quantized::decoders_for(const Coding& coding) {
  return HWY_DYNAMIC_DISPATCH(decoders_of_blocks)(coding.bits);
}

quantized::Decoders<quantized::ScaledBytes> quantized::decoders_for(DType codes) {
  return HWY_DYNAMIC_DISPATCH(decoders_of_bytes)(codes == i8);
}

}  // namespace tilery::detail
#endif

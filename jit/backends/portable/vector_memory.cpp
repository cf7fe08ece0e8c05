// Highway's masked loads can touch memory past the end, so none is used.
#include <tuple>

#include "jit/backends/portable/vector_instructions.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/vector_memory.cpp"
#include <hwy/foreach_target.h>

#include "jit/backends/portable/vector_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {
namespace {

template <Format format>
using Element = std::tuple_element_t<static_cast<int>(format),
                                     std::tuple<std::uint32_t, std::uint8_t, std::int8_t, std::uint16_t, std::uint16_t,
                                                std::uint16_t, std::uint32_t, std::uint32_t>>;

template <Format format>
HWY_INLINE Vector load_adjacent(const Element<format>* elements) {
  const auto narrow = hn::LoadU(hn::Rebind<Element<format>, WordTag>(), elements);
  if constexpr (sizeof(Element<format>) == 4) {
    return narrow;
  } else if constexpr (format == Format::upper) {
    return hn::ShiftLeft<16>(as_words(hn::PromoteTo(IntTag(), narrow)));
  } else if constexpr (format != Format::f16) {
    return as_words(hn::PromoteTo(IntTag(), narrow));
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return as_words(hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<hwy::float16_t, WordTag>(), narrow)));
#else
    return f16_value(as_words(hn::PromoteTo(IntTag(), narrow)));
#endif
  }
}

template <Format format>
HWY_INLINE void store_adjacent(Vector value, Element<format>* elements) {
  const hn::Rebind<Element<format>, WordTag> tag;
  if constexpr (sizeof(Element<format>) == 4) {
    store(value, elements);
  } else if constexpr (format == Format::upper) {
    hn::StoreU(hn::DemoteTo(tag, as_ints(hn::ShiftRight<16>(value))), tag, elements);
  } else if constexpr (format != Format::f16) {
    hn::StoreU(hn::DemoteTo(tag, as_ints(value)), tag, elements);
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    hn::StoreU(hn::BitCast(tag, hn::DemoteTo(hn::Rebind<hwy::float16_t, WordTag>(), as_floats(value))), tag, elements);
#else
    hn::StoreU(hn::DemoteTo(tag, as_ints(f16_bits(value))), tag, elements);
#endif
  }
}

/// The elements of a stream in one row of a strip.
template <Format format>
struct Elements {
  Elements(const Strip& strip, int stream, int row)
      : first(strip.first_element<Element<format>>(stream, row) + (format == Format::high ? 1 : 0)),
        stride(strip.cursors[stream].inner_stride / std::ptrdiff_t{sizeof *first}),
        adjacent(stride == 1 ? strip.count & -vector_lanes : 0) {}

  Element<format>* first;
  std::ptrdiff_t stride;
  int adjacent;  ///< How many can be accessed as whole vectors.
};

/// Of an element that was read as an integer.
template <Format format>
HWY_INLINE Vector value_of_bits(Vector bits) {
  if constexpr (format == Format::f16) return f16_value(bits);
  return format == Format::upper ? hn::ShiftLeft<16>(bits) : bits;
}

template <Format format>
HWY_INLINE void load_row(Elements<format> elements, std::uint32_t* words, int count) {
  HWY_UNROLL(4)
  for (int lane = 0; lane < elements.adjacent; lane += vector_lanes)
    store(load_adjacent<format>(elements.first + lane), words + lane);
  if (elements.adjacent == count) return;
  if (elements.adjacent > 0) {
    return store(load_adjacent<format>(elements.first + count - vector_lanes), words + count - vector_lanes);
  }
  for (int lane = 0; lane < count; ++lane)
    words[lane] = static_cast<std::uint32_t>(std::int64_t{elements.first[lane * elements.stride]});
  if constexpr (format == Format::f16 || format == Format::upper) {
    for (int lane = 0; lane < count; lane += vector_lanes)
      store(value_of_bits<format>(load(words + lane)), words + lane);
  }
}

template <Format format>
void run_load(const Instruction& instruction, Strip& strip) {
  const int stream = instruction.node.stream;
  if (instruction.result.per_lane != 0) {
    for (int row = 0; row < strip.rows; ++row)
      load_row(Elements<format>(strip, stream, row), strip.words(instruction.result, row), strip.count);
    return;
  }
  // Short rows load such values often, so this loop reads nothing of the strip, which a store might have changed.
  Walker result(strip, instruction.result);
  const Element<format>* const first = Elements<format>(strip, stream, 0).first;
  const std::ptrdiff_t stride = strip.cursors[stream].outer_stride / std::ptrdiff_t{sizeof *first};
  for (int row = 0, rows = strip.rows; row < rows; ++row, result.next_row()) {
    const Vector same = value_of_bits<format>(splat(static_cast<std::uint32_t>(std::int64_t{first[row * stride]})));
    HWY_UNROLL(4)
    for (int lane = 0; lane < group_lanes; lane += vector_lanes) result.set(lane, same);
  }
}

/// What a store does to its value first.
enum class Before { nothing, round_to_bf16, round_short_to_bf16 };

template <Format format, Before before>
HWY_INLINE void store_row(Elements<format> elements, const std::uint32_t* words, std::ptrdiff_t per_lane, int count) {
  const auto value_at = [&](int lane) HWY_ATTR {
    const Vector value = load(words + lane * per_lane);
    if constexpr (before == Before::round_to_bf16) return Primitive<Op::to_bf16>{}(value, value, value);
    return before == Before::round_short_to_bf16 ? bf16_bits(value) : value;
  };
  const auto store_from = [&](int lane, Element<format>* to) HWY_ATTR { store_adjacent<format>(value_at(lane), to); };
  int done = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (format == Format::upper) {
    const hn::Repartition<std::uint16_t, WordTag> tag;
    const auto halves = [&](int lane) HWY_ATTR { return hn::BitCast(tag, value_at(lane)); };
    HWY_UNROLL(2)
    for (; done + 2 * vector_lanes <= elements.adjacent; done += 2 * vector_lanes) {
      hn::StoreU(hn::ConcatOdd(tag, halves(done + vector_lanes), halves(done)), tag, elements.first + done);
    }
  }
#endif
  HWY_UNROLL(4)
  for (; done < elements.adjacent; done += vector_lanes) store_from(done, elements.first + done);
  if (elements.adjacent == count) return;
  // The last vector overlaps the one before, but writes the same values there.
  if (elements.adjacent > 0) return store_from(count - vector_lanes, elements.first + count - vector_lanes);
  for (int next = 0; next < count; next += vector_lanes) {
    const int lane = HWY_MIN(next, HWY_MAX(count - vector_lanes, 0));
    Element<format> buffer[vector_lanes];
    store_from(lane, buffer);
    for (int i = 0; i < HWY_MIN(vector_lanes, count - lane); ++i)
      elements.first[(lane + i) * elements.stride] = buffer[i];
  }
}

template <Format format, Before before = Before::nothing>
void run_store(const Instruction& instruction, Strip& strip) {
  const Register& value = instruction.arguments[0];
  for (int row = 0; row < strip.rows; ++row) {
    store_row<format, before>(Elements<format>(strip, instruction.node.stream, row), strip.words(value, row),
                              value.per_lane, strip.count);
  }
}

template <Format format>
void run_load_half(const Instruction& instruction, Strip& strip) {
  for (int row = 0; row < strip.rows; ++row) {
    const Elements<format> elements(strip, instruction.node.stream, row);
    std::uint32_t* const words = strip.words(instruction.result, row);
    const int count = strip.count;
    int lane = 0;
    for (; elements.stride == 2 && lane + vector_lanes <= count; lane += vector_lanes) {
      Vector low, high;
      hn::LoadInterleaved2(WordTag(), elements.first + 2 * lane - (format == Format::high ? 1 : 0), low, high);
      store(format == Format::high ? high : low, words + lane);
    }
    for (; lane < count; ++lane) words[lane] = elements.first[lane * elements.stride];
  }
}

void run_store_halves(const Instruction& instruction, Strip& strip) {
  for (int row = 0; row < strip.rows; ++row) {
    const Elements<Format::low> elements(strip, instruction.node.stream, row);
    const auto half = [&](int index) {
      const Register& value = instruction.arguments[index];
      return [words = strip.words(value, row), per_lane = value.per_lane](int lane) { return words + lane * per_lane; };
    };
    const auto low = half(0);
    const auto high = half(1);
    const int count = strip.count;
    int lane = 0;
    for (; elements.stride == 2 && lane + vector_lanes <= count; lane += vector_lanes) {
      hn::StoreInterleaved2(load(low(lane)), load(high(lane)), WordTag(), elements.first + 2 * lane);
    }
    for (; lane < count; ++lane) {
      elements.first[lane * elements.stride] = *low(lane);
      elements.first[lane * elements.stride + 1] = *high(lane);
    }
  }
}

template <Format... formats>
Instruction::Function function_among(const Node& node) {
  Instruction::Function found = nullptr;
  ((found = node.format == formats ? (node.op == Op::load ? run_load<formats> : run_store<formats>) : found), ...);
  return found;
}

}  // namespace

Instruction::Function choose_access(const Node& node, Stride stride) {
  if (node.arity() == 2) return run_store_halves;
  if (node.combine == Op::to_bf16) {
    return node.immediate == 1 ? run_store<Format::upper, Before::round_short_to_bf16>
                               : run_store<Format::upper, Before::round_to_bf16>;
  }
  if (element_bytes(node.format) == 8 && stride != Stride::zero) {
    return node.format == Format::low ? run_load_half<Format::low> : run_load_half<Format::high>;
  }
  return function_among<Format::word, Format::u8, Format::i8, Format::u16, Format::f16, Format::upper, Format::low,
                        Format::high>(node);
}

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(choose_access);

Instruction::Function memory_function(const Node& node, Stride stride) {
  return HWY_DYNAMIC_DISPATCH(choose_access)(node, stride);
}

}  // namespace tilery::detail::lanes
#endif

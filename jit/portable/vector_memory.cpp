// Highway's masked loads can touch memory past the end, so a partial vector goes through a buffer, as strided ones do.
#include <tuple>

#include "jit/portable/matmul_targets.hpp"
#include "jit/portable/vector_instructions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/portable/vector_memory.cpp"
#include <hwy/foreach_target.h>

#include "jit/portable/vector_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {
namespace {

template <Format format>
using Element =
    std::tuple_element_t<static_cast<int>(format), std::tuple<std::uint32_t, std::uint8_t, std::int8_t, std::uint16_t,
                                                              std::uint16_t, std::uint32_t, std::uint32_t>>;

template <Format format>
HWY_INLINE Vector load_adjacent(const Element<format>* elements) {
  const auto narrow = hn::LoadU(hn::Rebind<Element<format>, WordTag>(), elements);
  if constexpr (sizeof(Element<format>) == 4) {
    return narrow;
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

/// The elements of a stream that belong to a strip.
template <Format format>
class Elements {
 public:
  Elements(const Instruction& instruction, const Strip& strip)
      : stride_(strip.cursors[instruction.node.stream].inner_stride),
        first_(strip.cursors[instruction.node.stream].address + strip.position * stride_ + accessed_offset(format)),
        adjacent_(stride_ == sizeof(Element<format>) ? strip.count & -vector_lanes : 0) {}

  /// How many of them can be accessed as whole vectors.
  [[nodiscard]] int adjacent() const { return adjacent_; }

  Element<format>& operator[](int lane) const {
    return *reinterpret_cast<Element<format>*>(first_ + lane * stride_);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  std::int64_t stride_;
  std::uintptr_t first_;
  int adjacent_;
};

template <Format format>
void run_load(const Instruction& instruction, Strip& strip) {
  const Elements<format> elements(instruction, strip);
  std::uint32_t* const words = strip.words(instruction.result);
  const Element<format>* const first = &elements[0];
  const int count = strip.count;
  int lane = 0;
  for (; lane < elements.adjacent(); lane += vector_lanes) store(load_adjacent<format>(first + lane), words + lane);
  if (lane == count) return;
  for (int rest = lane; rest < count; ++rest) words[rest] = static_cast<std::uint32_t>(std::int64_t{elements[rest]});
  if (instruction.result.per_lane == 0) {
    const Vector same = format == Format::f16 ? f16_value(splat(words[0])) : splat(words[0]);
    for (; lane < group_lanes; lane += vector_lanes) store(same, words + lane);
  } else if (format == Format::f16) {
    for (; lane < count; lane += vector_lanes) store(f16_value(load(words + lane)), words + lane);
  }
}

template <Format format>
void run_store(const Instruction& instruction, Strip& strip) {
  const Elements<format> elements(instruction, strip);
  const std::uint32_t* const words = strip.words(instruction.arguments[0]);
  Element<format>* const first = &elements[0];
  const int per_lane = instruction.arguments[0].per_lane;
  const int count = strip.count;
  int lane = 0;
  for (; lane < elements.adjacent(); lane += vector_lanes)
    store_adjacent<format>(load(words + lane * per_lane), first + lane);
  for (; lane < count; lane += vector_lanes) {
    Element<format> buffer[vector_lanes];
    store_adjacent<format>(load(words + lane * per_lane), buffer);
    for (int i = 0; i < HWY_MIN(vector_lanes, count - lane); ++i) elements[lane + i] = buffer[i];
  }
}

template <Format... formats>
Instruction::Function function_among(const Node& node) {
  Instruction::Function found = nullptr;
  ((found = node.format == formats ? (node.op == Op::load ? run_load<formats> : run_store<formats>) : found), ...);
  return found;
}

}  // namespace

Instruction::Function choose_access(const Node& node) {
  return function_among<Format::word, Format::u8, Format::i8, Format::u16, Format::f16, Format::low, Format::high>(
      node);
}

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(choose_access);

Instruction::Function memory_function(const Node& node) { return HWY_DYNAMIC_DISPATCH(choose_access)(node); }

}  // namespace tilery::detail::lanes
#endif

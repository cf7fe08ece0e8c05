// Loading and multiplying vectors of words, for each Highway target.
#if defined(TILERY_MATMUL_WORDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TILERY_MATMUL_WORDS_INL
#undef TILERY_MATMUL_WORDS_INL
#else
#define TILERY_MATMUL_WORDS_INL
#endif

#include <hwy/highway.h>

#include <cstring>
#include <type_traits>

#include "jit/matmul/micro_kernel.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::CappedTag<std::uint32_t, 16>;
using FloatTag = hn::Rebind<float, WordTag>;
using IntTag = hn::Rebind<std::int32_t, WordTag>;
using Words = hn::Vec<WordTag>;
inline constexpr std::int64_t word_lanes = hn::MaxLanes(WordTag());

template <class Stored, class Tag>
HWY_INLINE hn::Vec<Tag> load_promoted(Tag tag, const std::byte* source) {
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<Stored, Tag>(), reinterpret_cast<const Stored*>(source)));
}

HWY_INLINE Words load_f16(const std::byte* source) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
  return hn::BitCast(WordTag(), load_promoted<hwy::float16_t>(FloatTag(), source));
#else
  // Highway's emulation makes infinity finite.
  const WordTag words;
  const IntTag ints;
  const auto bits = load_promoted<std::uint16_t>(ints, source);
  const auto magnitude = hn::And(bits, hn::Set(ints, 0x7fff));
  const auto bias = hn::Set(ints, 112 << 23);
  const auto special_bias = hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(ints, 0x7bff)), bias);
  const auto normal = hn::Add(hn::Add(hn::ShiftLeft<13>(magnitude), bias), special_bias);
  const auto tiny = hn::BitCast(ints, hn::Mul(hn::ConvertTo(FloatTag(), magnitude), hn::Set(FloatTag(), 0x1p-24F)));
  const auto value = hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, 0x400)), tiny, normal);
  return hn::Or(hn::BitCast(words, value), hn::ShiftLeft<16>(hn::BitCast(words, hn::Xor(bits, magnitude))));
#endif
}

template <class Byte>
HWY_INLINE Words load_pairs(const std::byte* source) {
#if HWY_TARGET == HWY_SCALAR
  const auto half = [source](int index) -> std::uint32_t {
    return static_cast<std::uint16_t>(reinterpret_cast<const Byte*>(source)[index]);
  };
  return hn::Set(WordTag(), half(0) | half(1) << 16);
#else
  return hn::BitCast(WordTag(), load_promoted<Byte>(hn::Repartition<std::int16_t, WordTag>(), source));
#endif
}

/// Reads `word_lanes * stored_bytes(widen)` bytes, which need no alignment if `widen` is none.
template <Widen widen>
HWY_INLINE Words load_words(const std::byte* source) {
  const WordTag words;
  if constexpr (widen == Widen::f16) {
    return load_f16(source);
  } else if constexpr (widen == Widen::bf16) {
    return hn::ShiftLeft<16>(load_promoted<std::uint16_t>(words, source));
  } else if constexpr (widen == Widen::i8 || widen == Widen::u8) {
    using Byte = std::conditional_t<widen == Widen::i8, std::int8_t, std::uint8_t>;
    return hn::BitCast(words, hn::ConvertTo(FloatTag(), load_promoted<Byte>(IntTag(), source)));
  } else if constexpr (widen == Widen::i8_pairs || widen == Widen::u8_pairs) {
    return load_pairs<std::conditional_t<widen == Widen::i8_pairs, std::int8_t, std::uint8_t>>(source);
  } else {
    return hn::LoadU(words, reinterpret_cast<const std::uint32_t*>(source));
  }
}

/// The last `bytes` of a row, and zeros in place of what lies beyond it.
template <Widen widen>
HWY_INLINE Words load_last_words(const std::byte* source, std::int64_t bytes) {
  alignas(cache_line) std::byte filled[word_lanes * word_bytes] = {};
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // A load waits long for several stores, but not for a single one. Masked bytes cannot fault.
  const hn::Repartition<std::uint8_t, WordTag> tag;
  const auto last = hn::MaskedLoad(hn::FirstN(tag, bytes), tag, reinterpret_cast<const std::uint8_t*>(source));
  hn::Store(last, tag, reinterpret_cast<std::uint8_t*>(filled));
#else
  std::memcpy(filled, source, bytes);
#endif
  return load_words<widen>(filled);
}

HWY_INLINE void store_words(Words words, std::byte* place) {
  hn::StoreU(words, WordTag(), reinterpret_cast<std::uint32_t*>(place));
}

HWY_INLINE Words add_floats(Words words, hn::Vec<FloatTag> floats) {
  return hn::BitCast(WordTag(), hn::Add(hn::BitCast(FloatTag(), words), floats));
}

HWY_INLINE hn::Vec<FloatTag> multiply_add(Words a, Words b, hn::Vec<FloatTag> sums) {
  return hn::MulAdd(hn::BitCast(FloatTag(), a), hn::BitCast(FloatTag(), b), sums);
}

/// Each word is a pair of i16.
HWY_INLINE hn::Vec<IntTag> multiply_add(Words a, Words b, hn::Vec<IntTag> sums) {
  const IntTag ints;
#if HWY_TARGET == HWY_SCALAR
  const auto product = [&](int shift) -> std::uint32_t {
    return static_cast<std::int16_t>(hn::GetLane(a) >> shift) * static_cast<std::int16_t>(hn::GetLane(b) >> shift);
  };
  return hn::Set(ints, static_cast<std::int32_t>(hn::GetLane(sums) + product(0) + product(16)));
#else
  const hn::Repartition<std::int16_t, WordTag> halves;
  auto rest = hn::Zero(ints);
  const auto some = hn::ReorderWidenMulAccumulate(ints, hn::BitCast(halves, a), hn::BitCast(halves, b), rest, rest);
  return hn::Add(sums, hn::RearrangeToOddPlusEven(some, rest));
#endif
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// An f16 scale, and 32 signed bytes. Activations take this format at every launch, so its rounding is vector code.
#include <bit>
#include <cmath>
#include <cstring>

#include "jit/routines/formats/parts.hpp"
#include "jit/support/half.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/routines/formats/q8_0.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::formats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void round_to_q8_0(const float* values, std::int64_t count, std::byte* block) {
  const hn::CappedTag<float, 32> floats;
  const hn::Rebind<std::int32_t, decltype(floats)> ints;
  const hn::Rebind<std::int8_t, decltype(floats)> bytes;
  const std::size_t lanes = hn::Lanes(floats);
  for (const float* end = values + 32 * count; values != end; values += 32, block += 34) {
    // As integers, magnitudes keep their order, and NaN is the greatest.
    auto greatest = hn::Zero(ints);
    for (std::size_t i = 0; i < 32; i += lanes)
      greatest = hn::Max(greatest, hn::BitCast(ints, hn::Abs(hn::LoadU(floats, values + i))));
    const float scale = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(ints, greatest))) / 127, inverse = 1 / scale;
    store(block, float_to_f16(scale));
    if (!std::isfinite(scale) || !std::isfinite(inverse)) {
      std::memset(block + 2, 0, 32);
      continue;
    }
    // Ties go away from zero. With a whole half, the float just below 0.5 would round up too.
    const auto nearly_half = hn::Set(floats, 0.49999997F);
    for (std::size_t i = 0; i < 32; i += lanes) {
      const auto scaled = hn::Mul(hn::LoadU(floats, values + i), hn::Set(floats, inverse));
      const auto codes = hn::ConvertTo(ints, hn::Add(scaled, hn::CopySignToAbs(nearly_half, scaled)));
      hn::StoreU(hn::DemoteTo(bytes, codes), bytes, reinterpret_cast<std::int8_t*>(block + 2 + i));
    }
  }
}

}  // namespace tilery::detail::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::formats {
namespace {

HWY_EXPORT(round_to_q8_0);

void unpack_q8_0(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  std::memcpy(terms.codes.data(), block + 2, 32);
}

void quantize_q8_0(const float* values, std::int64_t count, std::byte* blocks) {
  HWY_DYNAMIC_DISPATCH(round_to_q8_0)(values, count, blocks);
}

}  // namespace

constinit const BlockFormat q8_0{.size = *find_block_size("q8_0"),
                                 .coding = {.values = 32, .group = 32, .bits = 8},
                                 .unpack = unpack_q8_0,
                                 .quantize = quantize_q8_0};

}  // namespace tilery::detail::formats
#endif

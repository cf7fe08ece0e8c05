// Scalar conversions of the 16-bit floats. They round to nearest even and keep subnormals, infinities and NaN.
#pragma once

#include <bit>
#include <cstdint>

namespace tilery::detail {

inline float bf16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

inline std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<std::uint16_t>(bits >> 16 | 0x40);
  return static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float f16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x0400) return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

inline std::uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  const auto with_sign = [&](std::uint32_t half) { return static_cast<std::uint16_t>((bits >> 16 & 0x8000) | half); };
  if (magnitude > 0x7f800000) return with_sign(0x7e00);
  if (magnitude >= 0x477ff000) return with_sign(0x7c00);  // 65520 is the first value that rounds to infinity.
  if (magnitude >= 0x38800000) return with_sign((magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13);
  // One unit in the last place of 0.5f is the smallest f16 subnormal, so the addition does the rounding.
  return with_sign(std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000);
}

}  // namespace tilery::detail

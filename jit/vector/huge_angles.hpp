// The sine and cosine of arguments that are too large for the vector formulas, without a branch for each.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

namespace tilery::detail::lanes {

inline constexpr float huge_angle = 0x1p16F;

/// The fraction of a whole turn that the angle |x| leaves, in units of 2^-64.
inline std::uint64_t turns_in(float x) {
  // The binary digits of 1 / (2 pi), after one word of zeros before the point.
  static constexpr std::array<std::uint64_t, 5> digits = {0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
                                                          0};
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const std::uint64_t mantissa = (bits & 0x7fffff) | 0x800000;
  // Times the mantissa's power of two, the digits before these give whole turns.
  const int first = std::max(static_cast<int>(bits >> 23 & 0xff) - 150 + 64, 0);
  const auto window = [&](int word) { return digits[word] << first % 64 | digits[word + 1] >> 1 >> (63 - first % 64); };
  return mantissa * window(first / 64) + (mantissa * (window(first / 64 + 1) >> 32) >> 32);
}

/// sin(|x| + quarter_turns * pi / 2), for |x| from `huge_angle` on. Other arguments give an unspecified result.
inline float huge_turned_sine(float x, int quarter_turns) {
  constexpr std::uint64_t quarter = std::uint64_t{1} << 62;
  const std::uint64_t turns = turns_in(x) + quarter_turns * quarter;
  // Each half turn changes the sign, and what is left lies within a quarter of 0.
  const auto sign = static_cast<std::uint32_t>((turns + quarter) >> 63 << 31);
  const double r = static_cast<double>(static_cast<std::int64_t>(turns << 1)) * (0x1p-64 * std::numbers::pi);
  const double r2 = r * r, r4 = r2 * r2;
  const double from_ninth = (1 / 362880.0 - r2 * (1 / 39916800.0)) + r4 * (1 / 6227020800.0);
  const double sine = r * ((1 - r2 * (1 / 6.0)) + r4 * ((1 / 120.0 - r2 * (1 / 5040.0)) + r4 * from_ninth));
  // The last term is NaN unless x is finite.
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(sine)) ^ sign) + (x - x);
}

}  // namespace tilery::detail::lanes

// A block format is one file in this folder. Engines and emitters ask its description, and never name a format.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dsl/quantized.hpp"

namespace tilery::detail {

/// How a block's codes stand for its values:
///     value = scale * scale_factor * (code - zero) + min * min_factor
/// The factors belong to the value's group. A block that is one group has none. Both products are exact in f32.
struct Coding {
  int values;  ///< In a block: 32 or 256.
  int group;   ///< 16 or 32.
  int bits;    ///< Of a code: 4, 5 or 6 without a sign, or 8 with one.
  int zero = 0;
  bool has_min = false;

  [[nodiscard]] constexpr int groups() const { return values / group; }
  [[nodiscard]] constexpr bool has_factors() const { return values != group; }
  auto operator<=>(const Coding&) const = default;
};

/// The terms of that formula. Only those that the coding has are set.
struct UnpackedBlock {
  static constexpr int most_values = 256, most_groups = 16;

  std::array<std::uint8_t, most_values> codes;
  std::array<std::int8_t, most_groups> scale_factors, min_factors;
  std::uint16_t scale, min;  ///< The bits of an f16.
};

struct BlockFormat {
  BlockSize size;
  Coding coding;
  void (*unpack)(const std::byte* block, UnpackedBlock& terms);
  /// Rounds adjacent values to adjacent blocks. Set if the format is written.
  void (*quantize)(const float* values, std::int64_t count, std::byte* blocks) = nullptr;
};

/// Tracing has checked the name.
[[nodiscard]] const BlockFormat& block_format(std::string_view name);

}  // namespace tilery::detail

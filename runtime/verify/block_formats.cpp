#include "runtime/verify/block_formats.hpp"

#include <algorithm>
#include <cmath>

#include "jit/support/half.hpp"

namespace tilery::detail {
namespace {

using BlockBytes = const std::uint8_t*;

float half_at(BlockBytes bytes) { return f16_to_float(static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8)); }

int bits_of_byte(int byte, int first, int count) { return byte >> first & ((1 << count) - 1); }

/// Each `width` bytes hold `count` bits of as many values in their lowest bits, then those of the next values above.
int striped(BlockBytes bytes, int width, int count, int position) {
  const int stripe = position / width, per_byte = 8 / count;
  return bits_of_byte(bytes[stripe / per_byte * width + position % width], stripe % per_byte * count, count);
}

int five_bits(BlockBytes bytes, int i) { return striped(bytes + 4, 16, 4, i) + 16 * striped(bytes, 1, 1, i); }

BlockTerms with_six_bit_factors(BlockBytes block, int i, int code) {
  const int group = i / 32;
  const auto factor = [&](int which) {
    const int byte = block[4 + 4 * which + group % 4];
    return static_cast<float>(group < 4 ? byte % 64 : byte / 64 * 16 + bits_of_byte(block[8 + group], 4 * which, 4));
  };
  return {half_at(block) * factor(0), code, -(half_at(block + 2) * factor(1))};
}

BlockTerms read_q8_0(BlockBytes block, int i) { return {half_at(block), static_cast<std::int8_t>(block[2 + i])}; }
BlockTerms read_q4_0(BlockBytes block, int i) { return {half_at(block), striped(block + 2, 16, 4, i) - 8}; }
BlockTerms read_q4_1(BlockBytes block, int i) {
  return {half_at(block), striped(block + 4, 16, 4, i), half_at(block + 2)};
}
BlockTerms read_q5_0(BlockBytes block, int i) { return {half_at(block), five_bits(block + 2, i) - 16}; }
BlockTerms read_q5_1(BlockBytes block, int i) { return {half_at(block), five_bits(block + 4, i), half_at(block + 2)}; }
BlockTerms read_q4_k(BlockBytes block, int i) { return with_six_bit_factors(block, i, striped(block + 16, 32, 4, i)); }
BlockTerms read_q5_k(BlockBytes block, int i) {
  return with_six_bit_factors(block, i, striped(block + 48, 32, 4, i) + 16 * striped(block + 16, 32, 1, i));
}
BlockTerms read_q6_k(BlockBytes block, int i) {
  return {half_at(block + 208) * static_cast<float>(static_cast<std::int8_t>(block[192 + i / 16])),
          striped(block, 64, 4, i) + 16 * striped(block + 128, 32, 2, i) - 32};
}

/// The first value of the greatest magnitude, or NaN if there is one.
float extreme_of(std::span<const float> values) {
  if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return NAN;
  return *std::ranges::max_element(values, {}, [](float value) { return std::fabs(value); });
}

/// Gives what the values are multiplied by.
float write_scale(float scale, std::uint8_t* block) {
  const std::uint16_t bits = std::isnan(scale) ? 0x7e00 : float_to_f16(scale);
  block[0] = bits & 255;
  block[1] = bits >> 8;
  return scale == 0 ? 0 : 1 / scale;
}

int whole_or_zero(float rounded) { return std::isfinite(rounded) ? static_cast<int>(rounded) : 0; }

void write_q8_0(std::span<const float> values, std::uint8_t* block) {
  const float factor = write_scale(std::fabs(extreme_of(values)) / 127, block);
  for (int i = 0; i < 32; ++i) block[2 + i] = static_cast<std::uint8_t>(whole_or_zero(std::round(values[i] * factor)));
}

void write_q4_0(std::span<const float> values, std::uint8_t* block) {
  const float factor = write_scale(extreme_of(values) / -8, block);
  const auto code = [&](int i) { return std::min(whole_or_zero(std::trunc(values[i] * factor + 8.5F)), 15); };
  for (int i = 0; i < 16; ++i) block[2 + i] = static_cast<std::uint8_t>(code(i) + 16 * code(i + 16));
}

constexpr FormatRule format_rules[] = {{"q8_0", read_q8_0, write_q8_0},
                                       {"q4_0", read_q4_0, write_q4_0},
                                       {"q4_1", read_q4_1},
                                       {"q5_0", read_q5_0},
                                       {"q5_1", read_q5_1},
                                       {"q4_k", read_q4_k},
                                       {"q5_k", read_q5_k},
                                       {"q6_k", read_q6_k}};
static_assert(std::size(format_rules) == std::size(block_sizes));

}  // namespace

const FormatRule& format_rule(std::string_view name) {
  for (const FormatRule& rule : format_rules) {
    if (rule.name == name) return rule;
  }
  throw Error("internal error: the format {} has no reference", name);
}

}  // namespace tilery::detail

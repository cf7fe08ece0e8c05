// The formats, and the ways to store codes and factors that several of them share. Blocks are little-endian.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "jit/routines/formats/format.hpp"
#include "jit/routines/loop_nest.hpp"

namespace tilery::detail::formats {

extern const BlockFormat q8_0, q4_0, q4_1, q5_0, q5_1, q4_k, q5_k, q6_k;

using routines::load;
using routines::store;

/// Codes are moved eight at a time. This has a 1 in each of them.
inline constexpr std::uint64_t each_code = 0x0101010101010101;

inline std::uint64_t codes_at(const UnpackedBlock& terms, int first) {
  return load<std::uint64_t>(reinterpret_cast<const std::byte*>(&terms.codes[first]));
}

inline void set_codes(UnpackedBlock& terms, int first, std::uint64_t codes) {
  store(reinterpret_cast<std::byte*>(&terms.codes[first]), codes);
}

/// Sets all codes from runs of bytes. The low nibbles of a run come first, and then its high ones.
inline void unpack_nibbles(const std::byte* bytes, int values, int run_bytes, UnpackedBlock& terms) {
  for (int run = 0; run < values / 2; run += run_bytes) {
    for (int i = 0; i < run_bytes; i += 8) {
      const auto pairs = load<std::uint64_t>(bytes + run + i);
      set_codes(terms, 2 * run + i, pairs & 15 * each_code);
      set_codes(terms, 2 * run + run_bytes + i, pairs >> 4 & 15 * each_code);
    }
  }
}

/// Bit `i` of the four bytes becomes bit 4 of code `i`.
inline void add_fifth_bits(const std::byte* bytes, UnpackedBlock& terms) {
  for (int i = 0; i < 4; ++i) {
    const std::uint64_t own_bits = std::to_integer<std::uint64_t>(bytes[i]) * each_code & 0x8040201008040201;
    set_codes(terms, 8 * i, codes_at(terms, 8 * i) | ((own_bits + 127 * each_code) >> 3 & 16 * each_code));
  }
}

/// Each of 32 bytes holds `bits` high bits for every 32nd code from `first` on, from its low end up.
inline void add_high_bits(const std::byte* bytes, int bits, int first, UnpackedBlock& terms) {
  for (int shift = 0; shift < 8; shift += bits, first += 32) {
    for (int i = 0; i < 32; i += 8) {
      const std::uint64_t high = load<std::uint64_t>(bytes + i) >> shift & ((1U << bits) - 1) * each_code;
      set_codes(terms, first + i, codes_at(terms, first + i) | high << 4);
    }
  }
}

/// The first 16 bytes of `q4_k` and `q5_k`: the scale, a min to subtract, and eight pairs of factors of six bits.
/// The last four pairs have their low bits in the last four bytes, and their high bits above the first four pairs.
inline void unpack_six_bit_factors(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  terms.min = load<std::uint16_t>(block + 2) ^ 0x8000;
  const auto bytes = load<std::array<std::uint8_t, 12>>(block + 4);
  for (int i = 0; i < 4; ++i) {
    terms.scale_factors[i] = static_cast<std::int8_t>(bytes[i] & 63);
    terms.min_factors[i] = static_cast<std::int8_t>(bytes[4 + i] & 63);
    terms.scale_factors[4 + i] = static_cast<std::int8_t>((bytes[8 + i] & 15) | bytes[i] >> 6 << 4);
    terms.min_factors[4 + i] = static_cast<std::int8_t>(bytes[8 + i] >> 4 | bytes[4 + i] >> 6 << 4);
  }
}

}  // namespace tilery::detail::formats

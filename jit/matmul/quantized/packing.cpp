#include "jit/matmul/quantized/packing.hpp"

#include <array>
#include <cstring>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/quantization.hpp"
#include "jit/support/half.hpp"

namespace tilery::detail::quantized {
namespace {

using routines::load;
using routines::store;

template <int bits>
void pack_run(const std::uint8_t* codes, std::byte* column) {
  std::array<std::uint32_t, bits> lines{};
#pragma GCC unroll 8
  for (int step = 0; step < run_steps; ++step) {
    const auto word = load<std::uint32_t>(reinterpret_cast<const std::byte*>(codes) + step * word_bytes);
    const BitField low = low_bits(bits, step), high = high_bits(bits, step);
    lines[low.offset / step_bytes] |= (has_high_bits(bits) ? word & 0x0f0f0f0f : word) << low.shift;
    if (has_high_bits(bits)) lines[high.offset / step_bytes] |= (word >> 4 & 0x0f0f0f0f) << high.shift;
  }
#pragma GCC unroll 8
  for (int line = 0; line < bits; ++line) store(column + line * cache_line, lines[line]);
}

template <int bits>
void pack_blocks(const Matrix& b, std::int64_t blocks, std::int64_t columns, const BlockFormat& format,
                 std::byte* panel) {
  const PackedLayout layout{format.coding};
  const Coding& coding = layout.coding;
  const int groups = coding.has_factors() ? coding.groups() : 0, bytes = layout.bytes(), codes = layout.run(0);
  UnpackedBlock terms;
  for (std::int64_t block = 0; block < blocks; ++block, panel += bytes) {
    if (columns < panel_columns) std::memset(panel, 0, bytes);
    for (std::int64_t column = 0; column < columns; ++column) {
      routines::unpack_block(b.at(block * format.size.bytes, column), b.row_stride, format, terms);
      store(panel + PackedLayout::scales + 2 * column, terms.scale);
      if (coding.has_min) store(panel + PackedLayout::mins + 2 * column, terms.min);
      for (int group = 0; group < groups; ++group) {
        store(panel + layout.scale_factors(group) + column, terms.scale_factors[group]);
        if (coding.has_min) store(panel + layout.min_factors(group) + column, terms.min_factors[group]);
      }
      std::byte* run = panel + codes + column * word_bytes;
      for (int first = 0; first < coding.values; first += run_values, run += bits * cache_line)
        pack_run<bits>(&terms.codes[first], run);
    }
  }
}

/// The sums of the first two bytes of each word, and of the last two.
template <int count>
std::array<int, 2> sums_of_halves(const std::byte* codes) {
  constexpr std::uint64_t even_bytes = 0x00ff00ff00ff00ff, signs = 0x8080808080808080;
  std::uint64_t sums = 0;
#pragma GCC unroll 4
  for (int i = 0; i < count; i += 8) {
    const std::uint64_t raised = load<std::uint64_t>(codes + i) ^ signs;
    sums += (raised & even_bytes) + (raised >> 8 & even_bytes);
  }
  sums += sums >> 32;
  return {static_cast<int>(sums & 0xffff) - 64 * count, static_cast<int>(sums >> 16 & 0xffff) - 64 * count};
}

template <int group>
void pack_groups(const Matrix& a, std::int64_t rows, std::int64_t k, int excess, bool in_halves, std::byte* strip) {
  constexpr BlockSize size = *find_block_size("q8_0");
  const std::int64_t stride = rows * RowLayout::bytes(group);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::byte* place = strip + row * RowLayout::bytes(group);
    const std::byte* block = a.at(row, 0);
    for (std::int64_t first = 0; first < k; first += size.values, block += size.bytes) {
      const float scale = f16_to_float(load<std::uint16_t>(block));
      for (const std::byte* codes = block + 2; codes != block + size.bytes; codes += group, place += stride) {
        const auto [low, high] = sums_of_halves<group>(codes);
        const auto cancelling = [excess](int sum) { return static_cast<std::uint32_t>(-excess * sum); };
        store(place + RowLayout::first_sum,
              in_halves ? (cancelling(low) & 0xffff) | cancelling(high) << 16 : cancelling(low + high));
        store(place + RowLayout::scale, scale);
        store(place + RowLayout::scaled_sum, scale * static_cast<float>(low + high));
        std::memcpy(place + RowLayout::codes, codes, group);
      }
    }
  }
}

}  // namespace

void pack_panel(const Matrix& b, std::int64_t blocks, std::int64_t columns, const BlockFormat& format,
                std::byte* panel) {
  switch (format.coding.bits) {
    case 4: return pack_blocks<4>(b, blocks, columns, format, panel);
    case 5: return pack_blocks<5>(b, blocks, columns, format, panel);
    case 6: return pack_blocks<6>(b, blocks, columns, format, panel);
    default: return pack_blocks<8>(b, blocks, columns, format, panel);
  }
}

void pack_strip(const Matrix& a, std::int64_t rows, std::int64_t k, int group, const Kernels& kernels,
                std::byte* strip) {
  (group == 16 ? pack_groups<16> : pack_groups<32>)(a, rows, k, kernels.excess, kernels.sums_in_halves, strip);
}

}  // namespace tilery::detail::quantized

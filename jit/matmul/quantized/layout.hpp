// How the operands of a quantised product lie in memory for its micro-kernels, on every back end.
//
// `b` is cut into panels of 16 columns. A *step* is one cache line, with a word for each column that holds its next
// four codes. So a vector lane always belongs to one column, and no sum ever crosses lanes.
#pragma once

#include "jit/matmul/matrix.hpp"
#include "jit/routines/formats/format.hpp"

namespace tilery::detail::quantized {

inline constexpr int panel_columns = 16;
inline constexpr int step_values = 4, step_bytes = panel_columns * step_values;
/// The steps whose codes are packed together.
inline constexpr int run_steps = 8, run_values = run_steps * step_values;

/// Plain i8 or u8 codes are packed as steps alone.
inline constexpr PanelFormat byte_panels{panel_columns, step_values};

/// Far enough to cover the latency of memory. The next panel follows directly, so a reader's prefetches run on into it.
inline constexpr int prefetch_distance = 2048;

/// What the integer sums take from each code. Codes of 5 or 6 bits must be centred for their sums to fit in 16 bits,
/// so where a coding has a min in place of a zero, that much moves into the min.
constexpr int centre_of(const Coding& coding) { return coding.has_min && coding.bits == 5 ? 16 : coding.zero; }

/// A block of each column of a panel, about as small as in the file: the f16 scales and mins, the i8 factors of each
/// group, and the runs. Codes of 8 bits are plain steps. Of narrower ones, each of a run's first four lines has the low
/// nibbles of two steps, and the lines after them have the high bits of each step in turn.
struct PackedLayout {
  Coding coding;

  static constexpr int scales = 0, mins = 2 * panel_columns;
  [[nodiscard]] constexpr int terms() const { return coding.has_min ? 2 : 1; }
  [[nodiscard]] constexpr int scale_factors(int group) const { return (2 + group) * terms() * panel_columns; }
  [[nodiscard]] constexpr int min_factors(int group) const { return scale_factors(group) + panel_columns; }
  [[nodiscard]] constexpr int run(int number) const {
    return scale_factors(coding.has_factors() ? coding.groups() : 0) + number * coding.bits * step_bytes;
  }
  [[nodiscard]] constexpr int bytes() const { return run(coding.values / run_values); }
};

/// Where some bits of a step's codes lie in a run: in each byte of a line, from `shift` up.
struct BitField {
  int offset, shift;
};

constexpr BitField low_bits(int bits, int step) {
  return bits == 8 ? BitField{step * step_bytes, 0} : BitField{step / 2 * step_bytes, step % 2 * 4};
}
constexpr bool has_high_bits(int bits) { return bits == 5 || bits == 6; }
constexpr BitField high_bits(int bits, int step) {
  return {(4 + step * (bits - 4) / 8) * step_bytes, step * (bits - 4) % 8};
}

/// A group of each column of a panel, decoded once for many rows: f32 scales, f32 mins for centred codes, and steps.
struct ExpandedLayout {
  Coding coding;

  static constexpr int scales = 0, mins = 4 * panel_columns;
  [[nodiscard]] constexpr int step(int number) const { return (coding.has_min ? 2 : 1) * mins + number * step_bytes; }
  [[nodiscard]] constexpr int bytes() const { return step(coding.group / step_values); }
};

/// A group of a row of `a`. A *strip* has a few rows, and holds the first group of each, then the second, and so on.
struct RowLayout {
  static constexpr int first_sum = 0;   ///< What the integer sums start as. See `Kernels::excess`.
  static constexpr int scale = 4;       ///< f32
  static constexpr int scaled_sum = 8;  ///< The f32 sum of its values, for the mins.
  static constexpr int codes = 12;      ///< In [-127, 127].
  static constexpr int bytes(int group) { return codes + group; }
};

}  // namespace tilery::detail::quantized

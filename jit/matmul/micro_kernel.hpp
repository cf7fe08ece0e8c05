// The contract between the blocking, which all back ends share, and each back end's innermost loops.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jit/matmul/matrix.hpp"
#include "jit/step/target.hpp"

namespace tilery::detail {

/// What a step does with a word of `a` and a word of `b`.
enum class Multiply : std::uint8_t {
  floats,
  bf16_pairs,
  i16_pairs,
  u8_quads,  ///< Unsigned bytes of `a` by signed bytes of `b`. A row's sums start as the word before that row of `a`.
  i8_quads,  ///< Likewise, with signed bytes of `a` and unsigned bytes of `b`.
};

constexpr bool has_float_sums(Multiply multiply) { return multiply <= Multiply::bf16_pairs; }
constexpr bool has_quads(Multiply multiply) { return multiply >= Multiply::u8_quads; }
constexpr int elements_per_word(Multiply multiply) {
  if (multiply == Multiply::floats) return 1;
  return has_quads(multiply) ? 4 : 2;
}

/// How stored elements become words.
enum class Widen : std::uint8_t { none, f16, bf16, i8, u8, i8_pairs, u8_pairs, flip_signs };

/// The stored bytes that make one word.
constexpr int stored_bytes(Widen widen) {
  if (widen == Widen::none || widen == Widen::flip_signs) return 4;
  return widen == Widen::i8 || widen == Widen::u8 ? 1 : 2;
}

constexpr Widen widening(DType dtype, Multiply multiply) {
  if (multiply == Multiply::i16_pairs) return dtype == i8 ? Widen::i8_pairs : Widen::u8_pairs;
  if (multiply != Multiply::floats) return Widen::none;
  switch (dtype) {
    case f16: return Widen::f16;
    case bf16: return Widen::bf16;
    case i8: return Widen::i8;
    case u8: return Widen::u8;
    default: return Widen::none;
  }
}

/// The most rows of a register block. With 2 vectors of 16 registers, or 4 of 32, it leaves room for the operands.
inline constexpr int strip_rows = 6;

/// What a micro-kernel prefetches.
enum class Prefetch : std::uint8_t {
  cursor,          ///< Memory that later calls will read.
  cursor_and_a,    ///< That, and the next strip of `a`.
  along_panels,    ///< `b`, some way ahead. Its steps are adjacent.
  across_columns,  ///< `b`, some way ahead. Its panels are adjacent.
};

/// How a micro-kernel stores its sums.
enum class Store : std::uint8_t {
  whole,
  masked,             ///< The last vector of each row is partial.
  overlapped,         ///< Amid the next block's first step. Only for a call with steps, and no scales, alpha or addend.
  overlapped_adding,  ///< Likewise, with an addend.
};

/// What a micro-kernel is specialised for.
struct MicroShape {
  Widen widen = Widen::none;
  Prefetch prefetch = Prefetch::cursor;
  bool adds_offsets = false;
  bool keeps = false;  ///< It also stores the words of `b` as panels, for the strips that follow.
  Store store = Store::whole;
  int rows = 0;
  int vectors = 0;  ///< Part of a panel, a panel, `wide_panels` of them, or three where the traits allow.

  static constexpr std::size_t count = std::size_t{8} * 4 * 4 * 4 * strip_rows * 8;
  [[nodiscard]] constexpr std::size_t index() const {
    const int kind = (static_cast<int>(widen) * 4 + static_cast<int>(prefetch)) * 4 + static_cast<int>(store);
    const int variant = kind * 4 + (adds_offsets ? 2 : 0) + (keeps ? 1 : 0);
    return (variant * strip_rows + rows - 1) * 8 + vectors - 1;
  }
};

/// The rows of `a`, the addend or the result. All strides here are in bytes.
struct MicroRows {
  std::byte* data;
  std::int64_t row_stride, strip_stride;
};

/// Prefetches start anew for each block, and move by `stride` for each `steps_per_prefetch`.
struct Cursor {
  std::uintptr_t start;
  std::int64_t stride, panel_stride, strip_stride;
};

/// One call: `out = alpha * scales * (a @ (b + offsets)) + addend` for a grid of register blocks, strip by strip.
/// Each sum adds its steps in order, whatever the shape, so that results do not depend on how the work was cut.
/// Nothing is initialised, since one is built for each tile.
struct MicroCall {
  std::int64_t strips;  ///< At least 1, and just 1 for a kernel that keeps.
  std::int64_t blocks;  ///< In each strip. At least 1.
  std::int64_t steps;
  std::int64_t last_lanes;  ///< The lanes of a partial vector, or 0.
  MicroRows a;              ///< Of adjacent words.
  MicroRows addend;         ///< Or all zeros.
  MicroRows out;
  const std::byte* b;
  std::int64_t step_stride, panel_stride;
  std::int64_t b_strip_stride;  ///< 0, unless each strip belongs to another product.
  std::byte* kept;
  const float* offsets;  ///< One for each column and readable in whole vectors, or null.
  const float* scales;   ///< Likewise.
  float alpha;
  Cursor cursor;
  std::int64_t ahead;  ///< From `b` to the bytes to prefetch. 0 for a kernel with a cursor.
};

/// With nothing to prefetch, the cursor rests on memory that is in cache. On an unmapped page it would be slow.
inline Cursor resting_cursor(const MicroCall& call) { return {reinterpret_cast<std::uintptr_t>(&call), 0, 0, 0}; }

using MicroKernel = void (*)(const MicroCall*);

/// A back end's micro-kernels for one `Multiply`. Each is made at its first use, and lives as long as the process.
class MicroKernels {
 public:
  struct Traits {
    std::string_view name;
    Multiply multiply;
    int lanes;
    int panel_vectors;
    int steps_per_prefetch;
    /// The panels of a register block, by its rows. Few rows need more columns to hide the latency of their sums.
    std::array<int, strip_rows> wide_panels;
    int rows_by_three_vectors = 0;  ///< The most rows of a block of a panel and a half, if there are such blocks.
    bool masks_floats = false;      ///< Whether a partial vector of an f32 `b` is read in part. Others are read whole.
  };

  explicit MicroKernels(const Traits& traits) : traits_(traits) {}
  virtual ~MicroKernels() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  /// The back end and its kind of multiply, such as "avx512 VNNI".
  [[nodiscard]] std::string name() const {
    constexpr std::array instructions = {" f32", " bf16 pairs", " i16 pairs", " VNNI", " VNNI"};
    return std::string(traits_.name) + instructions[static_cast<int>(traits_.multiply)];
  }
  [[nodiscard]] PanelFormat format() const {
    return {std::int64_t{traits_.lanes} * traits_.panel_vectors, elements_per_word(traits_.multiply)};
  }

  /// These, or others for the same dtypes that are faster on so many columns. `is_read_once` tells that one strip
  /// reads `b`, and could do so in place.
  [[nodiscard]] virtual MicroKernels& best_for(std::int64_t /*columns*/, bool /*is_read_once*/) { return *this; }

  [[nodiscard]] MicroKernel get(const MicroShape& shape) {
    std::atomic<MicroKernel>& slot = kernels_[shape.index()];
    MicroKernel kernel = slot.load(std::memory_order_acquire);
    if (kernel == nullptr) slot.store(kernel = make(shape), std::memory_order_release);
    return kernel;
  }

  /// Nothing, for kernels that were compiled ahead of time.
  [[nodiscard]] virtual std::vector<MachineCode> machine_code(const MicroShape& /*shape*/) { return {}; }

 private:
  /// Several threads may ask at once, also for the same shape.
  [[nodiscard]] virtual MicroKernel make(const MicroShape& shape) = 0;

  Traits traits_;
  std::array<std::atomic<MicroKernel>, MicroShape::count> kernels_{};
};

}  // namespace tilery::detail

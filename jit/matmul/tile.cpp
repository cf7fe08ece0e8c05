#include "jit/matmul/tile.hpp"

#include <algorithm>
#include <bit>

#include "jit/matmul/pack.hpp"
#include "jit/portable/matmul_convert.hpp"

namespace tilery::detail {
namespace {

/// Where each buffer starts in a tile's scratch.
struct ScratchLayout {
  std::int64_t a_stride, a, staged, kept, offsets, scales, end;

  ScratchLayout(const Blocking& blocking, PanelFormat format) {
    const std::int64_t steps = pieces(blocking.block_k, format.group);
    const std::int64_t group_bytes = padded(steps * blocking.group_n * word_bytes, cache_line);
    const std::int64_t column_bytes = padded((blocking.tile_n + format.columns) * word_bytes, cache_line);
    a_stride = word_row_stride(steps);
    a = cache_line;  // Leaves room for the word before the first row.
    staged = a + blocking.tile_m * a_stride;
    kept = staged + group_bytes;
    offsets = kept + group_bytes;
    scales = offsets + column_bytes;
    end = scales + column_bytes;
  }
};

/// Moves a pointer that is only ever prefetched, and so may leave its array.
const std::byte* beyond(const std::byte* pointer, std::int64_t bytes) {
  return reinterpret_cast<const std::byte*>(reinterpret_cast<std::uintptr_t>(pointer) + bytes);
}

class TileProduct {
 public:
  TileProduct(const MatrixProduct& tile, const Panels& packed, const Blocking& blocking, MicroKernels& kernels,
              std::byte* scratch)
      : tile_(tile),
        blocking_(blocking),
        kernels_(kernels),
        traits_(kernels.traits()),
        format_(kernels.format()),
        layout_(blocking, format_),
        scratch_(scratch),
        widen_(widening_of_b(tile.a.dtype, tile.b.dtype, traits_.multiply)),
        is_packed_(packed.data != nullptr),
        b_(is_packed_ ? packed : Panels{tile.b.data, tile.b.row_stride, format_.columns * tile.b.column_stride}),
        row_stride_(is_packed_ ? format_.columns * size_of(tile.b.dtype) : tile.b.row_stride),
        strips_(pieces(tile.m, strip_rows)),
        offsets_(adjacent_copy(tile.offsets, layout_.offsets)),
        scales_(adjacent_copy(tile.scales, layout_.scales)) {}

  void run() {
    // Micro-kernels read whole vectors, so a partial one at the end of `b` in place must be copied.
    const bool in_place = format_.group == 1 && tile_.b.has_adjacent_columns();
    std::int64_t direct = is_packed_ || in_place ? tile_.n : 0;
    if (!is_packed_ && direct % traits_.lanes != 0) direct -= direct % format_.columns;

    do {
      depth_ = std::min(blocking_.block_k, tile_.k - first_k_);
      prepare_a();
      for (std::int64_t column = 0; column < tile_.n;) {
        const std::int64_t columns = std::min(blocking_.group_n, (column < direct ? direct : tile_.n) - column);
        multiply_group(column, columns, column < direct);
        column += columns;
      }
      first_k_ += depth_;
    } while (first_k_ < tile_.k);
  }

 private:
  const float* adjacent_copy(const Matrix& values, std::int64_t place) {
    if (values.data == nullptr) return nullptr;
    auto* copy = reinterpret_cast<float*>(scratch_ + place);
    for (std::int64_t column = 0; column < tile_.n; ++column) copy[column] = values.element<float>(0, column);
    std::fill_n(copy + tile_.n, format_.columns, 0.0F);
    return copy;
  }

  void prepare_a() {
    steps_ = pieces(depth_, format_.group);
    a_ = tile_.a.from(0, first_k_);
    if (a_.dtype == f32 && a_.has_adjacent_columns()) return;
    const Matrix words{scratch_ + layout_.a, f32, layout_.a_stride, word_bytes};
    widen_rows(a_, tile_.m, depth_, traits_.multiply, words.data, words.row_stride);
    a_ = words;
    if (has_quads(traits_.multiply)) write_first_sums();
  }

  // Flipping its sign bit adds 128 to a signed byte of `b`, and takes 128 from an unsigned one. Each sum starts with
  // the opposite of what that will add to it.
  void write_first_sums() {
    const bool is_signed = tile_.a.dtype == i8;
    for (std::int64_t row = 0; row < tile_.m; ++row) {
      const std::uint32_t shift =
          widen_ == Widen::flip_signs ? 128 * sum_of_bytes(a_.at(row, 0), steps_, is_signed) : 0;
      a_.element<std::uint32_t>(row, -1) = is_signed ? 0 - shift : shift;
    }
  }

  [[nodiscard]] Panels b_at(std::int64_t row, std::int64_t column) const {
    return {beyond(b_.data, row * row_stride_ + pieces(column, format_.columns) * b_.panel_stride), b_.step_stride,
            b_.panel_stride};
  }

  [[nodiscard]] Panels word_panels(const std::byte* data) const {
    return {data, format_.columns * word_bytes, steps_ * format_.columns * word_bytes};
  }

  /// Packs a group that micro-kernels cannot read where it is, and notes in `shape` what remains to be done to it.
  Panels stage(std::int64_t column, std::int64_t columns, MicroShape& shape) {
    const Matrix b = tile_.b.from(first_k_, column);
    std::byte* staged = scratch_ + layout_.staged;
    if (b.has_adjacent_rows() && !b.has_adjacent_columns()) {
      const float* offsets = offsets_ == nullptr ? nullptr : offsets_ + column;
      transpose_to_panels(b, depth_, columns, offsets, traits_.multiply, format_.columns, staged);
      shape = {.widen = widen_ == Widen::flip_signs ? widen_ : Widen::none};
      return word_panels(staged);
    }
    const Panels panels = packed_panels(staged, b.dtype, depth_, format_);
    pack_panels(b, depth_, columns, format_, staged, panels.panel_stride);
    return panels;
  }

  void multiply_group(std::int64_t column, std::int64_t columns, bool is_direct) {
    MicroShape shape{.widen = widen_, .adds_offsets = offsets_ != nullptr};
    const Panels b = is_direct ? b_at(first_k_, column) : stage(column, columns, shape);
    const bool is_ready = shape.widen == Widen::none && b.step_stride == format_.columns * word_bytes;
    shape.keeps = strips_ > 1 && !is_ready;

    const Matrix addend = (first_k_ == 0 ? tile_.addend : tile_.out).from(0, column);
    MicroCall call{.a = nullptr,
                   .a_stride = a_.row_stride,
                   .b = b,
                   .steps = steps_,
                   .blocks = 0,
                   .last_lanes = 0,
                   .kept = scratch_ + layout_.kept,
                   .offsets = shape.adds_offsets ? offsets_ + column : nullptr,
                   .scales = scales_ == nullptr ? nullptr : scales_ + column,
                   .alpha = tile_.alpha,
                   .addend = nullptr,
                   .addend_stride = addend.row_stride,
                   .out = nullptr,
                   .out_stride = tile_.out.row_stride,
                   .prefetch = {}};
    const Panels next = next_group(column + columns);
    // Strips differ by at most one row, since a short last one could not keep the multipliers busy.
    const std::int64_t short_rows = strips_ == 1 ? tile_.m : tile_.m / strips_;
    const std::int64_t tall_strips = tile_.m - short_rows * strips_;
    for (std::int64_t strip = 0, row = 0; strip < strips_; ++strip, row += shape.rows) {
      shape.rows = static_cast<int>(strip < tall_strips ? short_rows + 1 : short_rows);
      call.a = a_.at(row, 0);
      call.addend = addend.at(row, 0);
      call.out = tile_.out.at(row, column);
      call.prefetch = share_of(next, strip);
      multiply_strip(shape, call, columns);
      if (shape.keeps) {
        call.b = word_panels(call.kept);
        call.offsets = nullptr;
        shape = {.rows = shape.rows};
      }
    }
  }

  /// The group that follows, with the stride at which strips should prefetch it.
  [[nodiscard]] Panels next_group(std::int64_t column) const {
    const bool wraps = column == tile_.n && first_k_ + depth_ < tile_.k;
    Panels next = wraps ? b_at(first_k_ + depth_, 0) : b_at(column == tile_.n ? 0 : first_k_, column);
    if (is_packed_)
      next.step_stride = std::min(cache_line, pieces(next.step_stride * traits_.steps_per_prefetch, strips_));
    return next;
  }

  /// Each strip prefetches its share of the next group, so that memory is read evenly while the multipliers work.
  [[nodiscard]] Panels share_of(Panels next, std::int64_t strip) const {
    const std::int64_t share = (steps_ >> (traits_.steps_per_prefetch - 1)) * next.step_stride;
    if (is_packed_) return {beyond(next.data, strip * share), next.step_stride, next.panel_stride};
    const std::int64_t line = strip >> (traits_.steps_per_prefetch - 1);
    if (!tile_.b.has_adjacent_columns() || line * cache_line >= next.panel_stride) return {a_.data, 0, 0};
    const std::int64_t part = strip & (traits_.steps_per_prefetch - 1);
    return {beyond(next.data, part * share + line * cache_line), next.step_stride, next.panel_stride};
  }

  /// Covers `columns` with wide blocks, then single panels, then a partial one.
  void multiply_strip(MicroShape shape, const MicroCall& call, std::int64_t columns) const {
    const std::int64_t panels = columns >> panel_shift_;
    const int wide = shape.keeps ? 1 : traits_.wide_panels[shape.rows - 1];
    const std::int64_t wide_blocks = wide > 1 ? panels / wide : 0;
    const std::int64_t rest = columns - (panels << panel_shift_);
    if (wide_blocks > 0) multiply_blocks(shape, call, 0, wide_blocks, wide * format_.columns);
    if (panels > wide_blocks * wide) {
      multiply_blocks(shape, call, wide_blocks * wide, panels - wide_blocks * wide, format_.columns);
    }
    if (rest > 0) multiply_blocks(shape, call, panels, 1, rest);
  }

  void multiply_blocks(MicroShape shape, MicroCall call, std::int64_t panel, std::int64_t blocks,
                       std::int64_t block_columns) const {
    if (panel > 0) {
      const std::int64_t column = panel * format_.columns;
      call.b.data += panel * call.b.panel_stride;
      call.prefetch.data = beyond(call.prefetch.data, panel * call.prefetch.panel_stride);
      call.kept += column * steps_ * word_bytes;
      call.out += column * word_bytes;
      if (call.addend != nullptr) call.addend += column * word_bytes;
      if (call.offsets != nullptr) call.offsets += column;
      if (call.scales != nullptr) call.scales += column;
    }
    call.blocks = blocks;
    call.last_lanes = block_columns & (traits_.lanes - 1);
    shape.masked = call.last_lanes != 0;
    shape.vectors = static_cast<int>((block_columns + traits_.lanes - 1) >> lane_shift_);
    kernels_.get(shape)(&call);
  }

  const MatrixProduct& tile_;
  const Blocking& blocking_;
  MicroKernels& kernels_;
  const MicroKernels::Traits& traits_;
  const PanelFormat format_;
  const int panel_shift_ = std::countr_zero(static_cast<unsigned>(format_.columns));
  const int lane_shift_ = std::countr_zero(static_cast<unsigned>(traits_.lanes));
  const ScratchLayout layout_;
  std::byte* const scratch_;
  const Widen widen_;
  const bool is_packed_;
  const Panels b_;
  const std::int64_t row_stride_;  ///< Of `b_`, for each element along k.
  const std::int64_t strips_;
  const float* const offsets_;
  const float* const scales_;

  // The block of k at hand.
  std::int64_t first_k_ = 0, depth_ = 0, steps_ = 0;
  Matrix a_;
};

}  // namespace

Widen widening_of_b(DType a, DType b, Multiply multiply) {
  // The instruction for quads takes one signed and one unsigned operand.
  return has_quads(multiply) && a == b ? Widen::flip_signs : widening(b, multiply);
}

std::int64_t panel_scratch_bytes(const Blocking& blocking, PanelFormat format) {
  return ScratchLayout(blocking, format).end;
}

void multiply_by_panels(const MatrixProduct& tile, const Panels& packed, const Blocking& blocking,
                        MicroKernels& kernels, std::byte* scratch) {
  TileProduct(tile, packed, blocking, kernels, scratch).run();
}

}  // namespace tilery::detail

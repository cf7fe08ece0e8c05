#include "jit/matmul/tile.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/pack.hpp"
#include "jit/matmul/strips.hpp"
#include "jit/matmul/windows.hpp"

namespace tilery::detail {
namespace {

/// Where each buffer starts in a tile's scratch.
struct ScratchLayout {
  std::int64_t a_stride, a, staged, kept, offsets, scales, end;

  ScratchLayout(const Blocking& blocking, PanelFormat format) {
    const std::int64_t steps = format.steps(blocking.block_k);
    const std::int64_t group_bytes = padded(steps * blocking.buffered_n * word_bytes, cache_line);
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
        b_{is_packed_ ? packed.data : tile.b.data, is_packed_ ? packed.step_stride : tile.b.row_stride * format_.group,
           is_packed_ ? packed.panel_stride : tile.b.column_stride * format_.columns},
        strips_(tile, traits_),
        offsets_(adjacent_copy(tile.offsets, layout_.offsets)),
        scales_(adjacent_copy(tile.scales, layout_.scales)) {
    call_.alpha = tile.alpha;
    call_.b_strip_stride = 0;
  }

  void run() {
    // Where micro-kernels read whole vectors, a partial one at the end of `b` in place must be copied.
    const bool in_place = format_.group == 1 && tile_.b.has_adjacent_columns();
    const bool reads_past_end =
        (tile_.n & (traits_.lanes - 1)) != 0 && !(traits_.masks_floats && widen_ == Widen::none);
    std::int64_t direct = is_packed_ || in_place ? tile_.n : 0;
    if (!is_packed_ && reads_past_end) direct &= -format_.columns;

    do {
      depth_ = std::min(blocking_.block_k, tile_.k - first_k_);
      a_ = tile_.a.from(0, first_k_);
      if (tile_.windows.has_long_runs) {
        const auto [run, length] = run_from(tile_, first_k_);
        std::tie(a_, depth_) = std::pair(run, std::min(depth_, length));
      }
      call_.steps = format_.steps(depth_);
      prepare_a();
      for (first_n_ = 0; first_n_ < tile_.n; first_n_ += width_) {
        width_ = first_n_ < direct ? std::min(blocking_.group_n, direct - first_n_)
                                   : std::min(blocking_.buffered_n, tile_.n - first_n_);
        multiply_group(first_n_ < direct);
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
    if (tile_.reads_a_in_place()) return;
    if (tile_.has_windows()) {
      widen_windows(tile_, first_k_, depth_, traits_.multiply, scratch_ + layout_.a, layout_.a_stride);
    } else {
      widen_rows(a_, tile_.m, depth_, traits_.multiply, scratch_ + layout_.a, layout_.a_stride);
    }
    a_.data = scratch_ + layout_.a;
    a_.row_stride = layout_.a_stride;
    if (has_quads(traits_.multiply)) write_first_sums();
  }

  // Flipping its sign bit adds 128 to a signed byte of `b`, and takes 128 from an unsigned one. Each sum starts with
  // the opposite of what that will add to it.
  void write_first_sums() {
    const bool is_signed = tile_.a.dtype == i8;
    for (std::int64_t row = 0; row < tile_.m; ++row) {
      std::byte* words = a_.at(row, 0);
      const std::uint32_t shift = widen_ == Widen::flip_signs ? 128 * sum_of_bytes(words, call_.steps, is_signed) : 0;
      reinterpret_cast<std::uint32_t*>(words)[-1] = is_signed ? 0 - shift : shift;
    }
  }

  void read_panels(const std::byte* data, std::int64_t step_stride, std::int64_t panel_stride) {
    group_ = data;
    call_.step_stride = step_stride;
    call_.panel_stride = panel_stride;
  }

  void read_words(const std::byte* data, Widen widen) {
    read_panels(data, format_.columns * word_bytes, call_.steps * format_.columns * word_bytes);
    shape_.widen = widen;
    shape_.adds_offsets = false;
  }

  /// Packs a group that micro-kernels cannot read where it is.
  void stage() {
    const Matrix b = tile_.b.from(first_k_, first_n_);
    std::byte* staged = scratch_ + layout_.staged;
    if (b.has_adjacent_rows() && !b.has_adjacent_columns()) {
      const float* offsets = offsets_ == nullptr ? nullptr : offsets_ + first_n_;
      transpose_to_panels(b, depth_, width_, offsets, traits_.multiply, format_.columns, staged);
      return read_words(staged, widen_ == Widen::flip_signs ? widen_ : Widen::none);
    }
    const Panels panels = packed_panels(staged, b.dtype, depth_, format_);
    pack_panels(b, depth_, width_, format_, staged, panels.panel_stride);
    read_panels(staged, panels.step_stride, panels.panel_stride);
  }

  void multiply_group(bool is_direct) {
    shape_.widen = widen_;
    shape_.adds_offsets = offsets_ != nullptr;
    if (is_direct) {
      read_panels(b_.data + b_.offset_of(first_k_, first_n_, format_), b_.step_stride, b_.panel_stride);
    } else {
      stage();
    }
    shape_.keeps = is_worth_keeping();
    const std::int64_t first_prefetching = plan_prefetch(is_direct);
    if (!is_packed_ && blocking_.burst_k > 0) return multiply_in_bursts();

    for (std::int64_t strip = 0, row = 0; strip < strips_.count; strip += call_.strips) {
      std::int64_t end = strip < strips_.tall ? strips_.tall : strips_.count;
      if (strip < first_prefetching) end = std::min(end, first_prefetching);
      call_.strips = shape_.keeps ? 1 : end - strip;
      shape_.rows = strips_.rows(strip);
      point_at(row, strip - first_prefetching);
      multiply_strips(kernels_, shape_, call_, width_);
      if (std::exchange(shape_.keeps, false)) read_words(scratch_ + layout_.kept, Widen::none);
      row += call_.strips * shape_.rows;
    }
  }

  /// The bursts take the place of strips, and each adds to what the one before has stored.
  void multiply_in_bursts() {
    shape_.rows = strips_.rows(0);
    for (std::int64_t done = 0; done < std::max<std::int64_t>(depth_, 1);) {
      call_.steps = std::min(blocking_.burst_k, depth_ - done);
      const bool is_first = first_k_ + done == 0;
      call_.strips = is_first ? 1 : (depth_ - done) / call_.steps;
      point_at(0, -1);
      call_.a = {a_.at(0, 0) + done * word_bytes, a_.row_stride, call_.steps * word_bytes};
      call_.b += done * call_.step_stride;
      call_.b_strip_stride = call_.steps * call_.step_stride;
      call_.out.strip_stride = 0;
      if (!is_first) call_.addend = call_.out;
      done += std::max<std::int64_t>(call_.strips * call_.steps, 1);
      multiply_strips(kernels_, shape_, call_, width_);
    }
    call_.steps = depth_;
    call_.b_strip_stride = 0;
  }

  /// Whether the first strip should leave a copy of the group's words for the others.
  [[nodiscard]] bool is_worth_keeping() const {
    if (strips_.count == 1 || strips_.three_wide) return false;
    const std::int64_t stride = std::abs(call_.step_stride);
    const bool is_compact = stride <= format_.columns * word_bytes || depth_ * stride <= 16 << 10;
    if (strips_.count <= few_strips) return shape_.adds_offsets || !(is_compact || rows_stay_in_cache(stride));
    return !is_compact || shape_.widen != Widen::none;
  }

  /// A lone strip looks ahead in `b`. Several prefetch the next group in shares, so that memory is read evenly while
  /// the multipliers work. Returns the first strip that has a share.
  std::int64_t plan_prefetch(bool is_direct) {
    // Rows that share their cache sets would push out those of the strip at work.
    const bool fetches_a = strips_.count > few_strips && a_.row_stride % 4096 != 0;
    shape_.prefetch = fetches_a ? Prefetch::cursor_and_a : Prefetch::cursor;
    call_.ahead = 0;
    if (strips_.count == 1 && is_direct) {
      shape_.prefetch = is_packed_ ? Prefetch::along_panels : Prefetch::across_columns;
      call_.ahead = lookahead();
      return strips_.count;
    }
    if (const Matrix& out = tile_.out; tile_.k <= 32 && strips_.count > few_strips && std::abs(out.row_stride) <= 512) {
      // Short sums wait for the lines of their result, and the CPU cannot follow several rows within one page.
      const auto below = reinterpret_cast<std::uintptr_t>(out.at(0, first_n_)) + strip_rows * out.row_stride;
      next_ = {below + cache_line - 1, out.row_stride, format_.columns * word_bytes,
               strips_.short_rows * out.row_stride};
      shape_.prefetch = Prefetch::cursor;
      return 0;
    }
    const bool ends_row = first_n_ + width_ == tile_.n;
    const bool ends_tile = ends_row && first_k_ + depth_ == tile_.k;
    const bool is_tile_of_more = tile_.k <= 128 && tile_.b.row_stride > tile_.n * tile_.b.column_stride;
    if (!is_packed_ && ((ends_tile && !is_tile_of_more) || !tile_.b.has_adjacent_columns())) return strips_.count;

    // After a tile, a caller most likely goes on along k if that was short, and otherwise to the next columns.
    const bool goes_down = ends_row && (!ends_tile || tile_.k <= 128);
    next_.start = reinterpret_cast<std::uintptr_t>(b_.data) +
                  (goes_down ? b_.offset_of(first_k_ + depth_, 0, format_)
                             : b_.offset_of(ends_row ? 0 : first_k_, first_n_ + width_, format_));
    next_.panel_stride = b_.panel_stride;
    const std::int64_t prefetches = binary_pieces(call_.steps, traits_.steps_per_prefetch);
    if (is_packed_) {
      next_.stride = std::min(cache_line, pieces(b_.step_stride * traits_.steps_per_prefetch, strips_.count));
      next_.strip_stride = prefetches * next_.stride;
      return 0;
    }
    // In place, a share is either a part of the rows, or one of the cache lines in each row of a panel.
    const bool by_rows = traits_.steps_per_prefetch > 1;
    next_.start +=
        std::min(b_.panel_stride, cache_line) - 1;  // If a panel spans two lines, the one before has read the first.
    next_.stride = b_.step_stride;
    next_.strip_stride = by_rows ? prefetches * next_.stride : cache_line;
    const std::int64_t shares = by_rows ? traits_.steps_per_prefetch : pieces(b_.panel_stride, cache_line);
    return std::max<std::int64_t>(strips_.count - shares, 0);
  }

  /// The CPU's own prefetcher is the fastest on long streams, and gives up if we run far ahead of it.
  /// So the distance grows with the work for each byte.
  [[nodiscard]] std::int64_t lookahead() const {
    if (is_packed_) return std::min<std::int64_t>(binary_pieces(512 * tile_.m * tile_.m, size_of(tile_.b.dtype)), 4096);
    const bool short_rows = b_.step_stride >= -1024 && b_.step_stride <= 1024;
    return short_rows ? std::max(blocking_.burst_k * b_.step_stride, cache_line) : cache_line * tile_.m;
  }

  /// A strip whose `share` is negative prefetches nothing.
  void point_at(std::int64_t row, std::int64_t share) {
    const auto rows_of = [&](const Matrix& matrix, std::int64_t column) {
      return MicroRows{matrix.at(row, column), matrix.row_stride, shape_.rows * matrix.row_stride};
    };
    call_.a = rows_of(a_, 0);
    call_.addend = rows_of(first_k_ == 0 ? tile_.addend : tile_.out, first_n_);
    call_.out = rows_of(tile_.out, first_n_);
    call_.b = group_;
    call_.kept = scratch_ + layout_.kept;
    call_.offsets = shape_.adds_offsets ? offsets_ + first_n_ : nullptr;
    call_.scales = scales_ != nullptr ? scales_ + first_n_ : nullptr;
    call_.cursor = share < 0 ? resting_cursor(call_) : next_;
    if (share > 0) call_.cursor.start += share * next_.strip_stride;
  }

  const MatrixProduct& tile_;
  const Blocking& blocking_;
  MicroKernels& kernels_;
  const MicroKernels::Traits& traits_;
  const PanelFormat format_;
  const ScratchLayout layout_;
  std::byte* const scratch_;
  const Widen widen_;
  const bool is_packed_;
  const Panels b_;
  const Strips strips_;
  const float* const offsets_;
  const float* const scales_;

  // The block of k and the group of columns at hand, and where their words are.
  std::int64_t first_k_ = 0, depth_ = 0, first_n_ = 0, width_ = 0;
  Matrix a_;
  const std::byte* group_ = nullptr;
  Cursor next_{};
  MicroShape shape_;
  MicroCall call_;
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

// A block of rows goes through all passes while it is in cache. A run of a loop covers one chunk of its columns, which
// bounds the error of a sum, and a task covers one segment of chunks. All three are fixed by the extents alone.
#include "jit/vector/drivers.hpp"
#include "jit/vector/folds.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::int64_t word_bytes = 4;
constexpr std::int64_t block_elements = 4096;  // An input and an output fit in L1 together.
constexpr std::int64_t max_kept_words = 1 << 17;
constexpr std::int64_t segment_elements = 1 << 15;
constexpr std::int64_t max_segments = 64;

/// With lanes along the rows, each column of a block is read as one piece, and memory needs long pieces to be fast.
constexpr std::int64_t least_lane_rows = 256;
constexpr std::int64_t most_lane_rows = 1024;

/// Memory stands idle between two runs of a loop, so where nothing calls for short ones they are this long.
constexpr std::int64_t streamed_elements = 1 << 15;

/// Each lane then adds at most a few hundred values in f32.
std::int64_t chunk_columns(const Passes& passes) {
  const auto rounds = [](const Fold& fold) { return fold.combine == Op::add_f32 || fold.combine == Op::mul_f32; };
  const auto is_exact = [&](const Pass& pass) { return std::ranges::none_of(pass.folds, rounds); };
  if (passes.lanes_along_rows) return 256;
  return passes.staging_slots == 0 && std::ranges::all_of(passes.in_order, is_exact) ? streamed_elements : 4096;
}

constexpr std::int64_t whole_lines(std::int64_t words) { return (words + line_words - 1) & -line_words; }

/// The sizes of a call's blocks, chunks and segments, and the layout of their scratch.
struct Blocking {
  Blocking(const Passes& passes, const Call& call) : chunk(chunk_columns(passes)) {
    const std::int64_t columns = std::max<std::int64_t>(call.columns, 1);
    if (!passes.lanes_along_rows) {
      const bool streams = passes.sweeps == 1 && passes.staging_slots == 0 && columns >= 64 &&
                           call.planes * call.rows * columns >= 32 * streamed_elements;
      const std::int64_t elements = streams ? streamed_elements : block_elements / (passes.element_slots > 0 ? 2 : 1);
      rows = call.rows * columns <= elements ? call.rows : divide_up(elements, columns);
    } else {
      rows = std::min(call.rows, passes.element_slots == 0 && columns > chunk ? most_lane_rows : least_lane_rows);
    }
    row_pitch = whole_lines(rows);
    const auto pitch_for = [&](std::int64_t width) { return passes.lanes_along_rows ? row_pitch : whole_lines(width); };
    element_pitch = pitch_for(columns);
    element_words = element_pitch * (passes.lanes_along_rows ? columns : rows);
    staging_pitch = pitch_for(std::min(columns, chunk));
    segment = columns;
    if (passes.element_slots == 0 && rows * columns >= 2 * segment_elements) {
      segment = divide_up(std::max(segment_elements / rows, columns / max_segments), chunk) * chunk;
    }
    segments = divide_up(columns, segment);
    segment_words = passes.row_slots * row_pitch + passes.staging_slots * rows * staging_pitch;
    totals_per_segment = passes.max_folds * row_pitch;
    block_words = segment_words + passes.element_slots * element_words + 2 * segments * totals_per_segment;
  }

  std::int64_t chunk, rows, segment, segments;
  std::int64_t row_pitch, element_pitch, staging_pitch, element_words, totals_per_segment;
  std::int64_t segment_words;  ///< Row slots for the partial results, then staging.
  std::int64_t block_words;    ///< The same for the row values, then element slots, then totals.
};

/// One block of rows on its way through the passes.
class Block {
 public:
  /// `helpers` shares out the segments. Without it they run here, to the same result.
  Block(const Passes& passes, const Call& call, const Blocking& sizes, std::byte* memory, Core* helpers)
      : passes_(passes),
        call_(call),
        sizes_(sizes),
        words_(reinterpret_cast<std::uint32_t*>(memory)),
        helpers_(helpers) {}

  void run(std::int64_t plane, std::int64_t row) {
    move_to(plane, row);
    for (const Pass& pass : passes_.in_order) {
      if (!pass.is_sweep) {
        run_window(pass, 0, 1, words_);
      } else if (call_.columns > 0 && call_.columns <= sizes_.chunk && !pass.has_long_folds) {
        run_chunk(pass, 0, call_.columns, words_);
      } else {
        run_long_sweep(pass);
      }
    }
  }

  /// For rows that are one chunk, and passes without long folds.
  void add_to_script(std::int64_t plane, std::int64_t row, Script& script) {
    move_to(plane, row);
    for (const Pass& pass : passes_.in_order) {
      for (const Fold& fold : pass.folds) {
        if (pass.lanes_along_rows) script.add_reset(fold, results(words_, fold), rows_);
      }
      script.add_pass(pass, {row_, rows_, 0, pass.is_sweep ? call_.columns : 1},
                      [&](Source source) { return locate(source, 0, words_); });
    }
  }

 private:
  void move_to(std::int64_t plane, std::int64_t row) {
    plane_ = plane;
    row_ = row;
    rows_ = std::min(sizes_.rows, call_.rows - row);
  }

  [[nodiscard]] std::uint32_t* row_slot(std::uint32_t* frame, int slot) const {
    return slot == none ? nullptr : frame + slot * sizes_.row_pitch;
  }
  [[nodiscard]] WordArrays results(std::uint32_t* frame, const Fold& fold) const {
    return {row_slot(frame, fold.result.low), row_slot(frame, fold.result.high)};
  }
  [[nodiscard]] std::uint32_t* staging(std::uint32_t* frame, int slot) const {
    return row_slot(frame, passes_.row_slots) + slot * sizes_.rows * sizes_.staging_pitch;
  }
  [[nodiscard]] std::uint32_t* element_slot(int slot) const {
    return words_ + sizes_.segment_words + slot * sizes_.element_words;
  }
  [[nodiscard]] Total* totals(std::int64_t segment, std::size_t fold) const {
    return reinterpret_cast<Total*>(element_slot(passes_.element_slots)) + segment * sizes_.totals_per_segment +
           fold * sizes_.row_pitch;
  }

  [[nodiscard]] Placement locate(Source source, std::int64_t column, std::uint32_t* frame) const {
    const auto at = [](const std::uint32_t* words, std::int64_t row_stride, std::int64_t column_stride) {
      return Placement{reinterpret_cast<std::uintptr_t>(words), row_stride * word_bytes, column_stride * word_bytes};
    };
    switch (source.place) {
      case Place::operand: return call_.in_plane(source.index, plane_).from(row_, column);
      case Place::upcoming_rows:
        return call_.in_plane(source.index, plane_).from(std::min(row_ + rows_, call_.rows - rows_), column);
      case Place::row_slot: return at(row_slot(words_, source.index), 1, 0);
      case Place::partial: return at(row_slot(frame, source.index), 1, 0);
      case Place::staging: return at(staging(frame, source.index), sizes_.staging_pitch, 1);
      default: break;
    }
    const std::uint32_t* const kept = element_slot(source.index);
    return (passes_.lanes_along_rows ? at(kept, 1, sizes_.element_pitch) : at(kept, sizes_.element_pitch, 1))
        .from(0, column);
  }

  void run_window(const Pass& pass, std::int64_t column, std::int64_t columns, std::uint32_t* frame) const {
    run_pass(pass, {row_, rows_, column, columns}, [&](Source source) { return locate(source, column, frame); });
  }

  void run_chunk(const Pass& pass, std::int64_t column, std::int64_t columns, std::uint32_t* frame) const {
    if (pass.lanes_along_rows) {
      for (const Fold& fold : pass.folds) reset_words(fold, results(frame, fold), rows_);
    }
    run_window(pass, column, columns, frame);
  }

  void run_segment(const Pass& pass, std::int64_t segment, std::uint32_t* frame) const {
    for (std::size_t index = 0; index < pass.folds.size(); ++index) {
      std::fill_n(totals(segment, index), rows_, identity_total(pass.folds[index]));
    }
    const std::int64_t end = std::min(call_.columns, (segment + 1) * sizes_.segment);
    for (std::int64_t column = segment * sizes_.segment; column < end; column += sizes_.chunk) {
      const std::int64_t columns = std::min(sizes_.chunk, end - column);
      run_chunk(pass, column, columns, frame);
      for (std::size_t index = 0; index < pass.folds.size(); ++index) {
        const Fold& fold = pass.folds[index];
        if (fold.staging.low == none) {
          absorb_words(fold, totals(segment, index), results(frame, fold), rows_, 1, 1);
        } else {
          const WordArrays elements{staging(frame, fold.staging.low), staging(frame, fold.staging.high)};
          absorb_words(fold, totals(segment, index), elements, rows_, columns, sizes_.staging_pitch);
        }
      }
    }
  }

  void run_long_sweep(const Pass& pass) const {
    if (helpers_ != nullptr) {
      helpers_->for_each(sizes_.segments, [&](Core& core, std::int64_t segment) {
        run_segment(pass, segment,
                    reinterpret_cast<std::uint32_t*>(core.scratch(Scratch::task, sizes_.segment_words * word_bytes)));
      });
    } else {
      for (std::int64_t segment = 0; segment < sizes_.segments; ++segment) run_segment(pass, segment, words_);
    }
    for (std::size_t index = 0; index < pass.folds.size(); ++index) finish_fold(pass.folds[index], index);
  }

  void finish_fold(const Fold& fold, std::size_t index) const {
    for (std::int64_t segment = 1; segment < sizes_.segments; ++segment) {
      absorb_totals(fold, totals(0, index), totals(segment, index), rows_);
    }
    write_totals(fold, totals(0, index), results(words_, fold), rows_);
  }

  const Passes& passes_;
  const Call& call_;
  const Blocking& sizes_;
  std::uint32_t* words_;
  Core* helpers_;
  std::int64_t plane_ = 0, row_ = 0, rows_ = 0;
};

}  // namespace

bool can_keep(int values, std::int64_t rows, std::int64_t columns, bool lanes_along_rows) {
  const std::int64_t block_rows = lanes_along_rows ? whole_lines(std::min(rows, least_lane_rows)) : 1;
  return columns <= max_kept_words && block_rows * columns * values <= max_kept_words;
}

bool script_call(const Passes& passes, const Call& call, Script& script) {
  constexpr std::int64_t most_planes = 64;
  if (call.columns == 0 || call.planes > most_planes) return false;
  const Blocking sizes(passes, call);
  if (call.planes * call.rows * call.columns > Script::most_elements || call.columns > sizes.chunk ||
      sizes.block_words * word_bytes > Script::scratch_bytes ||
      std::ranges::any_of(passes.in_order, &Pass::has_long_folds)) {
    return false;
  }
  Block block(passes, call, sizes, script.scratch, nullptr);
  for (std::int64_t plane = 0; plane < call.planes; ++plane) {
    for (std::int64_t row = 0; row < call.rows; row += sizes.rows) block.add_to_script(plane, row, script);
  }
  return true;
}

void run_reductions(const Passes& passes, const Call& call, Grain grain, Core& core) {
  const Blocking sizes(passes, call);
  const std::int64_t per_plane = divide_up(call.rows, sizes.rows);
  const std::int64_t blocks = call.planes * per_plane;
  const auto run_blocks = [&](Core& worker, std::int64_t begin, std::int64_t end, Core* helpers) {
    const Scratch buffer = helpers != nullptr ? Scratch::shared : Scratch::task;
    Block block(passes, call, sizes, worker.scratch(buffer, sizes.block_words * word_bytes), helpers);
    for (std::int64_t index = begin; index < end; ++index) block.run(index / per_plane, index % per_plane * sizes.rows);
  };
  if (sizes.segments > 1 && blocks < 4 * core.available()) return run_blocks(core, 0, blocks, &core);
  const std::int64_t tasks = task_count(blocks, call.planes * call.rows * call.columns, grain, core);
  if (tasks == 1) return run_blocks(core, 0, blocks, nullptr);
  share_units(core, blocks, tasks,
              [&](Core& worker, std::int64_t begin, std::int64_t end) { run_blocks(worker, begin, end, nullptr); });
}

}  // namespace tilery::detail::lanes

#include <array>
#include <cstring>

#include "jit/support/prefetch_lines.hpp"
#include "jit/vector/drivers.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::int64_t max_count = std::int64_t{1} << 30;

/// A gathered operand is often adjacent the other way. In a tile this wide, its lines are still cached at the next
/// step.
constexpr std::int64_t gathered_width = 64;

/// Lines a multiple of 1 KiB apart evict one another before they are used up. So a tile of an input that is gathered
/// across such lines is first copied, line by line.
class StagedTiles {
 public:
  Placement stage(const Placement& tile, int element_bytes, const Window& window, bool lanes_along_rows) {
    const std::int64_t line_stride = lanes_along_rows ? tile.row_stride : tile.column_stride;
    const std::int64_t step = lanes_along_rows ? tile.column_stride : tile.row_stride;
    const std::int64_t lines = lanes_along_rows ? window.rows : window.columns;
    const std::int64_t pitch = (lanes_along_rows ? window.columns : window.rows) * element_bytes;
    const bool conflicts = line_stride != 0 && line_stride % 1024 == 0 && step == element_bytes;
    if (!conflicts || used_ + lines * pitch > std::ssize(bytes_)) return tile;
    const auto copy = reinterpret_cast<std::uintptr_t>(bytes_.data() + used_);
    for (std::int64_t line = 0; line < lines; ++line, used_ += pitch) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      std::memcpy(bytes_.data() + used_, reinterpret_cast<const void*>(tile.address + line * line_stride), pitch);
    }
    used_ = (used_ + 63) & -64;
    return lanes_along_rows ? Placement{copy, pitch, step} : Placement{copy, step, pitch};
  }

 private:
  alignas(64) std::array<std::byte, 2 * gathered_width * gathered_width * 4> bytes_;
  std::int64_t used_ = 0;
};

/// The lines of a tile are too short for the CPU to fetch ahead along them.
void prefetch_tile(const Placement& tile, int element_bytes, const Window& window) {
  if (tile.column_stride == element_bytes) {
    prefetch_lines(tile.address, window.rows, tile.row_stride, window.columns * element_bytes);
  } else if (tile.row_stride == element_bytes) {
    prefetch_lines(tile.address, window.columns, tile.column_stride, window.rows * element_bytes);
  }
}

/// One pass over all planes, cut into tiles.
class Tiling {
 public:
  Tiling(const Pass& pass, const Call& call, std::int64_t tile_elements, bool gathers)
      : pass_(pass), call_(call), gathers_(gathers), columns_(pass.is_sweep ? call.columns : 1) {
    const std::int64_t inner = pass.lanes_along_rows ? call.rows : columns_;
    const std::int64_t outer = pass.lanes_along_rows ? columns_ : call.rows;
    // A multiple of 64 lanes keeps the alignment of the rows, and leaves a tail only at their end.
    const std::int64_t widest = gathers && outer > 1 ? std::max(gathered_width, tile_elements / outer & -64)
                                                     : std::min(max_count, (tile_elements + 63) & -64);
    const std::int64_t width = std::min(inner, widest);
    const std::int64_t height = std::min({outer, max_count, divide_up(tile_elements, width)});
    tile_rows_ = pass.lanes_along_rows ? width : height;
    tile_columns_ = pass.lanes_along_rows ? height : width;
    across_ = divide_up(columns_, tile_columns_);
    per_plane_ = across_ * divide_up(call.rows, tile_rows_);
  }

  [[nodiscard]] std::int64_t count() const { return call_.planes * per_plane_; }

  void run(std::int64_t begin, std::int64_t end) const {
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t row = tile % per_plane_ / across_ * tile_rows_;
      const std::int64_t column = tile % across_ * tile_columns_;
      const Window window{row, std::min(tile_rows_, call_.rows - row), column,
                          std::min(tile_columns_, columns_ - column)};
      StagedTiles staged;
      run_pass(pass_, window, [&](Source source) {
        const Placement at = call_.in_plane(source.index, tile / per_plane_).from(row, column);
        const OperandUse& use = call_.use(source.index);
        if (gathers_) prefetch_tile(at, use.element_bytes, window);
        return gathers_ && use.is_read && !use.is_written
                   ? staged.stage(at, use.element_bytes, window, pass_.lanes_along_rows)
                   : at;
      });
    }
  }

 private:
  const Pass& pass_;
  const Call& call_;
  bool gathers_;
  std::int64_t columns_, tile_rows_, tile_columns_, across_, per_plane_;
};

}  // namespace

void run_elementwise(const Passes& passes, const Call& call, Grain grain, bool gathers, Core* core) {
  for (const Pass& pass : passes.in_order) {
    const std::int64_t columns = pass.is_sweep ? call.columns : 1;
    const std::int64_t elements = call.planes * call.rows * columns;
    if (elements == 0) continue;
    if (elements < std::min(2 * grain.elements, max_count)) {
      for (std::int64_t plane = 0; plane < call.planes; ++plane) {
        run_pass(pass, {0, call.rows, 0, columns}, [&](Source source) { return call.in_plane(source.index, plane); });
      }
      continue;
    }
    const std::int64_t tasks = core != nullptr ? task_count(elements, elements, grain, *core) : 1;
    const Tiling tiling(
        pass, call, gathers ? std::min(elements / tasks, gathered_width * gathered_width) : elements / tasks, gathers);
    if (core == nullptr || core->available() == 1) {
      tiling.run(0, tiling.count());
    } else {
      share_units(*core, tiling.count(), std::min(tiling.count(), tasks + 1),
                  [&](Core& /*worker*/, std::int64_t begin, std::int64_t end) { tiling.run(begin, end); });
    }
  }
}

}  // namespace tilery::detail::lanes

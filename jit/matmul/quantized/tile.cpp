#include "jit/matmul/quantized/tile.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/quantized/panels.hpp"
#include "jit/matmul/strips.hpp"

namespace tilery::detail::quantized {
namespace {

// So many values of a panel fill about half of a first cache of 32 KB, once they are decoded. Both are whole blocks.
constexpr std::int64_t expanded_depth = 768, widened_depth = 256;

/// Sums whole panels, also where the tile starts or ends inside one.
template <class PanelReader>
class QuantizedTile {
 public:
  QuantizedTile(const Tile& tile, const Means& means, Core& core)
      : tile_(tile),
        product_(tile.product),
        means_(means),
        skipped_(tile.packed.first_column % panel_columns),
        panels_(pieces(skipped_ + product_.n, panel_columns)),
        most_depth_(tile.has_few_rows ? product_.k : (means.integers != nullptr ? expanded_depth : widened_depth)),
        widened_columns_(
            means.floats == nullptr ? 0 : std::max<std::int64_t>(means.floats->format().columns, panel_columns)) {
    const std::int64_t sums_stride = word_row_stride(panels_ * panel_columns), sums_bytes = product_.m * sums_stride;
    const std::int64_t reader_bytes = PanelReader::scratch_bytes(tile, means, most_depth_);
    const std::int64_t rows_bytes = means.floats == nullptr ? 0 : product_.m * word_row_stride(most_depth_);
    sums_ = {core.scratch(Scratch::task, sums_bytes + reader_bytes + rows_bytes + decoded_bytes()), f32, sums_stride,
             word_bytes};
    for_reader_ = sums_.data + sums_bytes;
    rows_ = for_reader_ + reader_bytes;
    decoded_ = rows_ + rows_bytes;
    std::memset(sums_.data, 0, sums_bytes);
  }

  Matrix run(const auto& decoders) {
    for (; depth_.first < product_.k; depth_.first += depth_.count) {
      depth_.count = std::min(most_depth_, product_.k - depth_.first);
      if (means_.floats != nullptr) {
        tile_.has_few_rows ? multiply_single_rows(float_rows(), decoders) : multiply_floats(float_rows(), decoders);
      } else if constexpr (std::is_same_v<PanelReader, BlockPanels>) {
        multiply_integers();
      }
    }
    return sums_.from(0, skipped_);
  }

 private:
  [[nodiscard]] std::int64_t decoded_bytes() const {
    if (tile_.has_few_rows) return 0;
    if (means_.floats != nullptr) return most_depth_ * widened_columns_ * word_bytes;
    return most_depth_ / means_.format->coding.group * ExpandedLayout{means_.format->coding}.bytes();
  }

  [[nodiscard]] auto read(std::int64_t panel) const { return PanelReader(tile_, means_, for_reader_)(panel, depth_); }

  void multiply_integers() const {
    const std::vector<Kernel>& by_rows = tile_.has_few_rows ? means_.integers->packed : means_.integers->expanded;
    const int group = means_.format->coding.group;
    const std::int64_t row_bytes = product_.k / group * RowLayout::bytes(group);
    const std::int64_t done_bytes = depth_.first / group * RowLayout::bytes(group), groups = depth_.count / group;
    const std::int64_t most_rows = means_.integers->most_rows();
    for (std::int64_t panel = 0; panel < panels_; ++panel) {
      const PackedBlocks blocks = read(panel);
      if (!tile_.has_few_rows) means_.blocks.expand(blocks, decoded_);
      for (std::int64_t row = 0; row < product_.m; row += most_rows) {
        const std::int64_t rows = std::min(most_rows, product_.m - row);
        by_rows[rows - 1](product_.a.data + row * row_bytes + rows * done_bytes,
                          tile_.has_few_rows ? blocks.data : decoded_, groups, sums_.at(row, panel * panel_columns),
                          sums_.row_stride);
      }
    }
  }

  /// The current values of `a`, as rows of adjacent f32.
  [[nodiscard]] Matrix float_rows() const {
    const Matrix a = product_.a.from(0, depth_.first);
    if (a.dtype == f32 && a.has_adjacent_columns()) return a;
    widen_rows(a, product_.m, depth_.count, Multiply::floats, rows_, word_row_stride(most_depth_));
    return {rows_, f32, word_row_stride(most_depth_), word_bytes};
  }

  void multiply_single_rows(const Matrix& a, const auto& decoders) const {
    for (std::int64_t panel = 0; panel < panels_; ++panel) {
      const auto b = read(panel);
      for (std::int64_t row = 0; row < product_.m; ++row)
        decoders.multiply_row(b, &a.element<float>(row, 0), &sums_.element<float>(row, panel * panel_columns));
    }
  }

  void multiply_floats(const Matrix& a, const auto& decoders) const {
    for (std::int64_t first = 0; first < panels_ * panel_columns; first += widened_columns_) {
      const std::int64_t columns = std::min(widened_columns_, panels_ * panel_columns - first);
      for (std::int64_t column = 0; column < columns; column += panel_columns)
        decoders.widen(read((first + column) / panel_columns), decoded_ + column * word_bytes,
                       widened_columns_ * word_bytes);
      const std::int64_t strips = product_.m / strip_rows;
      if (strips > 0) multiply_widened(a, sums_.from(0, first), strips, strip_rows, columns);
      if (const std::int64_t row = strips * strip_rows; row < product_.m)
        multiply_widened(a.from(row, 0), sums_.from(row, first), 1, static_cast<int>(product_.m - row), columns);
    }
  }

  void multiply_widened(const Matrix& a, const Matrix& sums, std::int64_t strips, int rows,
                        std::int64_t columns) const {
    MicroCall call{};
    call.strips = strips;
    call.steps = depth_.count;
    call.a = {a.data, a.row_stride, rows * a.row_stride};
    call.addend = call.out = {sums.data, sums.row_stride, rows * sums.row_stride};
    call.b = decoded_;
    call.step_stride = widened_columns_ * word_bytes;
    call.panel_stride = means_.floats->format().columns * word_bytes;
    call.alpha = 1;
    call.cursor = resting_cursor(call);
    multiply_strips(*means_.floats, {.rows = rows}, call, columns);
  }

  const Tile& tile_;
  const MatrixProduct& product_;
  const Means& means_;
  const std::int64_t skipped_, panels_, most_depth_, widened_columns_;
  Matrix sums_;
  std::byte *for_reader_, *rows_, *decoded_;
  Depth depth_{0, 0};
};

}  // namespace

Matrix multiply_tile(const Tile& tile, const Means& means, Core& core) {
  return means.format != nullptr ? QuantizedTile<BlockPanels>(tile, means, core).run(means.blocks)
                                 : QuantizedTile<GroupPanels>(tile, means, core).run(means.bytes);
}

}  // namespace tilery::detail::quantized

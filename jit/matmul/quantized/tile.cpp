#include "jit/matmul/quantized/tile.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/quantized/packing.hpp"
#include "jit/matmul/strips.hpp"

namespace tilery::detail::quantized {
namespace {

// So many values of a panel fill about half of a first cache of 32 KB, once they are decoded. Both are whole blocks.
constexpr std::int64_t expanded_depth = 768, widened_depth = 256;

/// Sums whole panels, also where the tile starts or ends inside one.
class QuantizedTile {
 public:
  QuantizedTile(const Tile& tile, const Means& means, Core& core)
      : tile_(tile),
        means_(means),
        coding_(means.format.coding),
        block_bytes_(PackedLayout{coding_}.bytes()),
        skipped_(tile.packed.first_column % panel_columns),
        panels_(pieces(skipped_ + tile.n, panel_columns)),
        most_depth_(tile.has_few_rows           ? tile.k
                    : means.integers != nullptr ? expanded_depth
                                                : widened_depth),
        widened_columns_(
            means.floats == nullptr ? 0 : std::max<std::int64_t>(means.floats->format().columns, panel_columns)) {
    const std::int64_t sums_stride = word_row_stride(panels_ * panel_columns), sums_bytes = tile.m * sums_stride;
    const std::int64_t staged_bytes =
        tile.packed.data != nullptr ? 0 : padded(most_depth_ / coding_.values * block_bytes_, cache_line);
    const std::int64_t rows_bytes = means.floats == nullptr ? 0 : tile.m * word_row_stride(most_depth_);
    sums_ = {core.scratch(Scratch::task, sums_bytes + staged_bytes + rows_bytes + decoded_bytes()), f32, sums_stride,
             word_bytes};
    staged_ = sums_.data + sums_bytes;
    rows_ = staged_ + staged_bytes;
    decoded_ = rows_ + rows_bytes;
    std::memset(sums_.data, 0, sums_bytes);
  }

  Matrix run() {
    for (; first_k_ < tile_.k; first_k_ += depth_) {
      depth_ = std::min(most_depth_, tile_.k - first_k_);
      blocks_ = depth_ / coding_.values;
      if (means_.integers != nullptr) {
        multiply_integers();
      } else {
        tile_.has_few_rows ? multiply_single_rows(float_rows()) : multiply_floats(float_rows());
      }
    }
    return sums_.from(0, skipped_);
  }

 private:
  [[nodiscard]] std::int64_t decoded_bytes() const {
    if (tile_.has_few_rows) return 0;
    if (means_.floats != nullptr) return most_depth_ * widened_columns_ * word_bytes;
    return most_depth_ / coding_.group * ExpandedLayout{coding_}.bytes();
  }

  /// The current blocks of a panel. Those of a variable are packed now, and last until the next call.
  [[nodiscard]] const std::byte* packed_panel(std::int64_t panel) const {
    const std::int64_t first_block = first_k_ == 0 ? 0 : first_k_ / coding_.values;
    if (const PackedWindow& packed = tile_.packed; packed.data != nullptr)
      return packed.data + (packed.first_column / panel_columns + panel) * packed.panel_stride +
             first_block * block_bytes_;
    const std::int64_t column = panel * panel_columns;
    pack_panel(tile_.b.from(first_block * means_.format.size.bytes, column), blocks_,
               std::min<std::int64_t>(panel_columns, tile_.n - column), means_.format, staged_);
    return staged_;
  }

  void multiply_integers() const {
    const Kernels& kernels = *means_.integers;
    const std::vector<Kernel>& by_rows = tile_.has_few_rows ? kernels.packed : kernels.expanded;
    const std::int64_t group_bytes = RowLayout::bytes(coding_.group), row_bytes = tile_.k / coding_.group * group_bytes;
    const std::int64_t done_bytes = first_k_ / coding_.group * group_bytes, groups = depth_ / coding_.group;
    const std::int64_t most_rows = kernels.most_rows();
    for (std::int64_t panel = 0; panel < panels_; ++panel) {
      const std::byte* b = packed_panel(panel);
      if (!tile_.has_few_rows) {
        means_.decoders.expand(coding_, b, blocks_, decoded_);
        b = decoded_;
      }
      for (std::int64_t row = 0; row < tile_.m; row += most_rows) {
        const std::int64_t rows = std::min(most_rows, tile_.m - row);
        by_rows[rows - 1](tile_.a.data + row * row_bytes + rows * done_bytes, b, groups,
                          sums_.at(row, panel * panel_columns), sums_.row_stride);
      }
    }
  }

  /// The current values of `a`, as rows of adjacent f32.
  [[nodiscard]] Matrix float_rows() const {
    const Matrix a = tile_.a.from(0, first_k_);
    if (a.dtype == f32 && a.has_adjacent_columns()) return a;
    widen_rows(a, tile_.m, depth_, Multiply::floats, rows_, word_row_stride(most_depth_));
    return {rows_, f32, word_row_stride(most_depth_), word_bytes};
  }

  void multiply_single_rows(const Matrix& a) const {
    for (std::int64_t panel = 0; panel < panels_; ++panel) {
      const std::byte* b = packed_panel(panel);
      for (std::int64_t row = 0; row < tile_.m; ++row) {
        means_.decoders.multiply_row(coding_, b, blocks_, &a.element<float>(row, 0),
                                     &sums_.element<float>(row, panel * panel_columns));
      }
    }
  }

  void multiply_floats(const Matrix& a) const {
    const std::int64_t stride = widened_columns_ * word_bytes;
    for (std::int64_t first = 0; first < panels_ * panel_columns; first += widened_columns_) {
      const std::int64_t columns = std::min(widened_columns_, panels_ * panel_columns - first);
      for (std::int64_t column = 0; column < columns; column += panel_columns) {
        means_.decoders.widen(coding_, packed_panel((first + column) / panel_columns), blocks_,
                              decoded_ + column * word_bytes, stride);
      }
      const std::int64_t strips = tile_.m / strip_rows;
      if (strips > 0) multiply_widened(a, sums_.from(0, first), strips, strip_rows, columns);
      if (const std::int64_t row = strips * strip_rows; row < tile_.m)
        multiply_widened(a.from(row, 0), sums_.from(row, first), 1, static_cast<int>(tile_.m - row), columns);
    }
  }

  void multiply_widened(const Matrix& a, const Matrix& sums, std::int64_t strips, int rows,
                        std::int64_t columns) const {
    MicroCall call{};
    call.strips = strips;
    call.steps = depth_;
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
  const Means& means_;
  const Coding& coding_;
  const std::int64_t block_bytes_, skipped_, panels_, most_depth_, widened_columns_;
  Matrix sums_;
  std::byte *staged_, *rows_, *decoded_;
  std::int64_t first_k_ = 0, depth_ = 0, blocks_ = 0;
};

}  // namespace

Matrix multiply_tile(const Tile& tile, const Means& means, Core& core) {
  return QuantizedTile(tile, means, core).run();
}

}  // namespace tilery::detail::quantized

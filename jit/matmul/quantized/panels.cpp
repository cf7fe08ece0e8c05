#include "jit/matmul/quantized/panels.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/pack.hpp"
#include "jit/matmul/quantized/packing.hpp"

namespace tilery::detail::quantized {
namespace {

const std::byte* packed_panel(const PackedWindow& packed, std::int64_t panel) {
  return packed.data + (packed.first_column / panel_columns + panel) * packed.panel_stride;
}

std::int64_t columns_of(const Tile& tile, std::int64_t panel) {
  return std::min<std::int64_t>(panel_columns, tile.product.n - panel * panel_columns);
}

}  // namespace

std::int64_t BlockPanels::scratch_bytes(const Tile& tile, const Means& means, std::int64_t most_depth) {
  const Coding& coding = means.format->coding;
  return tile.packed.data != nullptr ? 0
                                     : padded(most_depth / coding.values * PackedLayout{coding}.bytes(), cache_line);
}

PackedBlocks BlockPanels::operator()(std::int64_t panel, Depth depth) const {
  const BlockFormat& format = *means_.format;
  const std::int64_t first = binary_pieces(depth.first, format.coding.values),
                     count = binary_pieces(depth.count, format.coding.values);
  if (tile_.packed.data != nullptr)
    return {format.coding, packed_panel(tile_.packed, panel) + first * PackedLayout{format.coding}.bytes(), count};
  pack_panel(tile_.product.b.from(first * format.size.bytes, panel * panel_columns), count, columns_of(tile_, panel),
             format, staged_);
  return {format.coding, staged_, count};
}

// A range of k may start and end inside a group, and `widen_rows` may clear a vector after its last row.
std::int64_t GroupPanels::scratch_bytes(const Tile& tile, const Means& means, std::int64_t most_depth) {
  const std::int64_t groups = most_depth / means.grouping.size + 2;
  return (2 * groups + 1) * cache_line + (tile.packed.data != nullptr ? 0 : most_depth * panel_columns);
}

ScaledBytes GroupPanels::operator()(std::int64_t panel, Depth depth) const {
  const MatrixProduct& product = tile_.product;
  const std::int64_t column = panel * panel_columns, columns = columns_of(tile_, panel);
  const std::int64_t first_group = depth.first / grouping_.size, done = depth.first % grouping_.size;
  const std::int64_t groups = pieces(done + depth.count, grouping_.size);
  std::byte* next = scratch_;
  const auto as_floats = [&](const Matrix& terms) -> const float* {
    if (terms.data == nullptr) return nullptr;
    if (columns < panel_columns) std::memset(next, 0, groups * cache_line);
    widen_rows(terms.from(first_group, column), groups, columns, Multiply::floats, next, cache_line);
    return reinterpret_cast<const float*>(std::exchange(next, next + groups * cache_line));
  };
  ScaledBytes bytes{.grouping = grouping_,
                    .steps = depth.count / step_values,
                    .first_steps = (grouping_.size - done) / step_values,
                    .scales = as_floats(product.scales),
                    .offsets = as_floats(product.offsets)};
  if (tile_.packed.data != nullptr) {
    bytes.codes = packed_panel(tile_.packed, panel) + depth.first * panel_columns;
  } else {
    pack_panels(product.b.from(depth.first, column), depth.count, columns, byte_panels, next, 0);
    bytes.codes = next;
  }
  return bytes;
}

}  // namespace tilery::detail::quantized

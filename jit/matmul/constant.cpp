#include "jit/matmul/constant.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "jit/matmul/pack.hpp"
#include "jit/matmul/quantized/packing.hpp"
#include "jit/support/memory_pool.hpp"

namespace tilery::detail {

/// The whole constant as a matrix of `k` by `n`. Both are 0 if the strides allow no such reading.
struct ConstantMemory::Layout {
  std::int64_t k = 0, n = 0;
  std::int64_t stride = 0;  ///< Between the rows of the constant, in elements.
  bool transposed = false;
  PanelFormat format{};
  const BlockFormat* blocks = nullptr;  ///< In place of `format`. `k` then counts blocks.

  bool operator==(const Layout&) const = default;
};

struct ConstantMemory::Copy {
  Layout layout;
  PooledBlock memory;
  Panels panels;
  std::unique_ptr<Copy> older;
};

ConstantMemory::ConstantMemory(const std::byte* data, DType dtype, std::int64_t size,
                               std::function<void()> after_packing, RowGaps gaps)
    : data_(data), dtype_(dtype), size_(size), gaps_(gaps), after_packing_(std::move(after_packing)) {}

ConstantMemory::~ConstantMemory() = default;

Panels ConstantMemory::find(const Matrix& b, std::int64_t k, std::int64_t n, PanelFormat format, Core& core) {
  if (b.dtype != dtype_ || k <= 1 || n <= 1) return {};
  const auto elements = [size = size_of(dtype_)](std::int64_t bytes) { return binary_pieces(bytes, size); };
  const Layout layout = layout_for(elements(b.row_stride), elements(b.column_stride), format);
  const std::int64_t offset = elements(b.data - data_);
  if (layout.k == 0 || offset < 0) return {};

  const std::int64_t row = layout.transposed ? offset % layout.stride : offset / layout.stride;
  const std::int64_t column = layout.transposed ? offset / layout.stride : offset % layout.stride;
  if (row + k > layout.k || column + n > layout.n) return {};
  if (!format.starts_step(row) || !format.starts_panel(column)) return {};
  // The zero that pads `a` would not cancel a NaN in the row after the window.
  if (is_float(dtype_) && !format.starts_step(k) && row + k != layout.k) return {};

  const Copy* copy = existing_copy(layout);
  if (copy == nullptr) copy = copy_in(layout, core);
  if (copy == nullptr) return {};
  const Panels& all = copy->panels;
  return {all.data + all.offset_of(row, column, format), all.step_stride, all.panel_stride};
}

void ConstantMemory::pack(std::int64_t k_stride, std::int64_t n_stride, PanelFormat format, Core& core) {
  const Layout layout = layout_for(k_stride, n_stride, format);
  if (layout.k != 0) copy_in(layout, core);
}

std::int64_t ConstantMemory::columns(std::int64_t k_stride, std::int64_t n_stride) const {
  return layout_for(k_stride, n_stride, {}).n;
}

PackedWindow ConstantMemory::find(const Matrix& b, std::int64_t k, std::int64_t n, const BlockFormat& format,
                                  Core& core) {
  const Layout layout = layout_for(b.column_stride, format);
  const std::int64_t offset = b.data - data_;
  if (layout.k == 0 || !b.has_adjacent_rows() || offset < 0 || offset % format.size.bytes != 0) return {};
  const std::int64_t column = offset / b.column_stride, block = offset % b.column_stride / format.size.bytes;
  if (block + k / format.size.values > layout.k || column + n > layout.n) return {};

  const Copy* copy = existing_copy(layout);
  if (copy == nullptr) copy = copy_in(layout, core);
  if (copy == nullptr) return {};
  return {copy->panels.data + block * copy->panels.step_stride, copy->panels.panel_stride, column};
}

void ConstantMemory::pack(std::int64_t row_bytes, const BlockFormat& format, Core& core) {
  const Layout layout = layout_for(row_bytes, format);
  if (layout.k != 0) copy_in(layout, core);
}

std::int64_t ConstantMemory::packed_bytes() const {
  std::int64_t bytes = 0;
  for (const Copy* copy = newest_.load(); copy != nullptr; copy = copy->older.get())
    bytes += static_cast<std::int64_t>(copy->memory.size());
  return bytes;
}

std::int64_t ConstantMemory::row_length(std::int64_t stride) const {
  if (gaps_.stride == 0) return stride;
  return stride == gaps_.stride ? gaps_.length : 0;
}

ConstantMemory::Layout ConstantMemory::layout_for(std::int64_t k_stride, std::int64_t n_stride,
                                                  PanelFormat format) const {
  const std::int64_t stride = std::max(k_stride, n_stride), length = row_length(stride);
  if (std::min(k_stride, n_stride) != 1 || length <= 1 || size_ / length <= 1) return {};
  if (n_stride == 1) return {.k = size_ / length, .n = length, .stride = stride, .transposed = false, .format = format};
  return {.k = length, .n = size_ / length, .stride = stride, .transposed = true, .format = format};
}

ConstantMemory::Layout ConstantMemory::layout_for(std::int64_t row_bytes, const BlockFormat& format) const {
  const std::int64_t length = row_length(row_bytes);
  if (dtype_ != u8 || length <= 0 || length > size_) return {};
  if (length % format.size.bytes != 0 || row_bytes % format.size.bytes != 0) return {};
  return {.k = length / format.size.bytes, .n = size_ / length, .stride = row_bytes, .blocks = &format};
}

const ConstantMemory::Copy* ConstantMemory::existing_copy(const Layout& layout) const {
  const Copy* copy = newest_.load(std::memory_order_acquire);
  while (copy != nullptr && copy->layout != layout) copy = copy->older.get();
  return copy;
}

const ConstantMemory::Copy* ConstantMemory::copy_in(const Layout& layout, Core& core) {
  if (count_ == most_layouts) return existing_copy(layout);
  const std::lock_guard lock(packing_);
  if (const Copy* copy = existing_copy(layout); copy != nullptr || count_ == most_layouts) return copy;

  auto copy = std::make_unique<Copy>();
  copy->layout = layout;
  layout.blocks != nullptr ? pack_blocks(*copy, core) : pack_elements(*copy, core);
  copy->older = std::move(copies_);
  copies_ = std::move(copy);
  newest_.store(copies_.get(), std::memory_order_release);
  ++count_;
  if (after_packing_) after_packing_();
  return copies_.get();
}

void ConstantMemory::pack_elements(Copy& copy, Core& core) const {
  const Layout& layout = copy.layout;
  const PanelFormat format = layout.format;
  const std::int64_t element = size_of(dtype_);
  auto* const first = const_cast<std::byte*>(data_);
  const Matrix whole = layout.transposed ? Matrix{first, dtype_, element, layout.stride * element}
                                         : Matrix{first, dtype_, layout.stride * element, element};
  copy.panels = packed_panels(nullptr, dtype_, layout.k, format);
  // Panels that are read side by side would otherwise often meet in the same cache sets and memory banks.
  if (copy.panels.panel_stride >= 32 << 10) copy.panels.panel_stride += 5 * cache_line;
  copy.memory = PooledBlock(copy.panels.panel_stride * format.panels(layout.n));
  copy.panels.data = copy.memory.data();

  constexpr std::int64_t task_k = 256;
  constexpr std::int64_t task_n = 512;
  const std::int64_t tasks_along_k = pieces(layout.k, task_k);
  core.for_each(tasks_along_k * pieces(layout.n, task_n), [&](Core& /*worker*/, std::int64_t task) {
    const std::int64_t row = task % tasks_along_k * task_k;
    const std::int64_t column = task / tasks_along_k * task_n;

    pack_panels(whole.from(row, column), std::min(task_k, layout.k - row), std::min(task_n, layout.n - column), format,
                copy.memory.data() + copy.panels.offset_of(row, column, format), copy.panels.panel_stride);
  });
}

void ConstantMemory::pack_blocks(Copy& copy, Core& core) const {
  using quantized::panel_columns;
  const Layout& layout = copy.layout;
  const BlockFormat& format = *layout.blocks;
  const Matrix whole{const_cast<std::byte*>(data_), u8, 1, layout.stride};
  const std::int64_t block_bytes = quantized::PackedLayout{format.coding}.bytes(), panel_bytes = layout.k * block_bytes;
  const std::int64_t panels = pieces(layout.n, panel_columns);
  copy.memory = PooledBlock(panels * panel_bytes);
  copy.panels = {copy.memory.data(), block_bytes, panel_bytes};
  core.for_each(panels, [&](Core& /*worker*/, std::int64_t panel) {
    const std::int64_t column = panel * panel_columns;
    quantized::pack_panel(whole.from(0, column), layout.k, std::min<std::int64_t>(panel_columns, layout.n - column),
                          format, copy.memory.data() + panel * panel_bytes);
  });
}

}  // namespace tilery::detail

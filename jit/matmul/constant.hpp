#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "dsl/dtype.hpp"
#include "jit/matmul/matrix.hpp"
#include "jit/step/core.hpp"
#include "jit/support/fork_safe_mutex.hpp"

namespace tilery::detail {

struct BlockFormat;

/// Some columns in the packed copy of a block-quantised constant. They may start inside a panel.
struct PackedWindow {
  const std::byte* data = nullptr;
  std::int64_t panel_stride = 0;
  std::int64_t first_column = 0;  ///< Counted from the panel at `data`.
};

/// The rows of a constant that is some columns of a wider matrix, in elements. Both are 0 if it has no gaps.
struct RowGaps {
  std::int64_t length = 0, stride = 0;
};

/// The memory of a constant, and its packed copies: one for each layout that it is used in.
///
/// A matmul's `b` is any window on it. If `b` has strides (S, 1), the whole constant is read as a matrix of rows of S,
/// and if (1, S), as its transpose. That matrix is packed once, and the window is an offset into it. So slices, experts
/// and reshapes need no cases of their own. Safe to use from many threads; finding a packed copy takes no lock.
class ConstantMemory {
 public:
  /// Steps that are running may hold any copy, so none can make room: further layouts are read as a variable is.
  static constexpr int most_layouts = 4;

  /// `after_packing` is called whenever a copy has been made.
  ConstantMemory(const std::byte* data, DType dtype, std::int64_t size, std::function<void()> after_packing = {},
                 RowGaps gaps = {});
  ~ConstantMemory();

  /// The window `b` of `k` by `n` in a packed copy, which is made if need be. No data if the window has other strides,
  /// starts inside a panel or a step, or needs a layout too many.
  [[nodiscard]] Panels find(const Matrix& b, std::int64_t k, std::int64_t n, PanelFormat format, Core& core);

  /// Makes the copy that `find` would use for windows with these strides, in elements.
  void pack(std::int64_t k_stride, std::int64_t n_stride, PanelFormat format, Core& core);

  /// The columns of that copy, or 0 if there can be none.
  [[nodiscard]] std::int64_t columns(std::int64_t k_stride, std::int64_t n_stride) const;

  /// The same two for a `b` whose columns are rows of blocks, `row_bytes` apart. `k` counts values.
  [[nodiscard]] PackedWindow find(const Matrix& b, std::int64_t k, std::int64_t n, const BlockFormat& format,
                                  Core& core);
  void pack(std::int64_t row_bytes, const BlockFormat& format, Core& core);

  /// The size of all packed copies.
  [[nodiscard]] std::int64_t packed_bytes() const;

 private:
  struct Layout;
  struct Copy;

  /// How many elements the rows have that lie so far apart, or 0 if there are no such rows.
  [[nodiscard]] std::int64_t row_length(std::int64_t stride) const;
  [[nodiscard]] Layout layout_for(std::int64_t k_stride, std::int64_t n_stride, PanelFormat format) const;
  [[nodiscard]] Layout layout_for(std::int64_t row_bytes, const BlockFormat& format) const;
  [[nodiscard]] const Copy* existing_copy(const Layout& layout) const;
  const Copy* copy_in(const Layout& layout, Core& core);
  void pack_elements(Copy& copy, Core& core) const;
  void pack_blocks(Copy& copy, Core& core) const;

  const std::byte* data_;
  DType dtype_;
  std::int64_t size_;
  RowGaps gaps_;
  std::function<void()> after_packing_;
  ProcessMutex packing_;
  std::unique_ptr<Copy> copies_;  ///< The newest, which owns the older ones.
  std::atomic<const Copy*> newest_ = nullptr;
  std::atomic<int> count_ = 0;
};

}  // namespace tilery::detail

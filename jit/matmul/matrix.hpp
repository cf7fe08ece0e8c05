#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "dsl/dtype.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail {

inline constexpr std::int64_t cache_line = 64;

/// Micro-kernels work on 32-bit words: one sum, or the one, two or four elements that a step along k consumes.
inline constexpr std::int64_t word_bytes = 4;

/// How many pieces of `size` cover `count`.
constexpr std::int64_t pieces(std::int64_t count, std::int64_t size) {
  return count > size ? (count - 1) / size + 1 : std::int64_t{count > 0};  // Small products skip the division.
}

/// `count`, rounded up to a multiple of `size`.
constexpr std::int64_t padded(std::int64_t count, std::int64_t size) { return pieces(count, size) * size; }

/// `pieces` for a `size` that is a power of two. A division would take as long as a small product.
constexpr std::int64_t binary_pieces(std::int64_t count, std::int64_t size) {
  return (count + size - 1) >> std::countr_zero(static_cast<std::uint64_t>(size));
}

/// Strided memory of two dims. An operand that is absent has no `data`, and strides of 0.
struct Matrix {
  std::byte* data = nullptr;
  DType dtype = f32;
  std::int64_t row_stride = 0;  ///< In bytes.
  std::int64_t column_stride = 0;

  [[nodiscard]] std::byte* at(std::int64_t row, std::int64_t column) const {
    return data + (row * row_stride + column * column_stride);
  }
  template <class T>
  [[nodiscard]] T& element(std::int64_t row, std::int64_t column) const {
    return *reinterpret_cast<T*>(at(row, column));
  }
  [[nodiscard]] Matrix from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), dtype, row_stride, column_stride};
  }
  [[nodiscard]] Matrix transposed() const { return {data, dtype, column_stride, row_stride}; }
  [[nodiscard]] bool has_adjacent_columns() const { return column_stride == size_of(dtype); }
  [[nodiscard]] bool has_adjacent_rows() const { return row_stride == size_of(dtype); }
};

/// How `b` is packed: as `[panel][step][column][group]`, with zeros up to a whole panel and a whole step.
struct PanelFormat {
  std::int64_t columns;  ///< A power of two.
  std::int64_t group;    ///< The adjacent elements along k that one step consumes: 1, 2 or 4.

  [[nodiscard]] std::int64_t panels(std::int64_t n) const { return binary_pieces(n, columns); }
  [[nodiscard]] std::int64_t steps(std::int64_t k) const { return binary_pieces(k, group); }
  [[nodiscard]] bool starts_panel(std::int64_t column) const { return (column & (columns - 1)) == 0; }
  [[nodiscard]] bool starts_step(std::int64_t row) const { return (row & (group - 1)) == 0; }

  bool operator==(const PanelFormat&) const = default;
};

/// Columns of `b` as a micro-kernel reads them: packed, or in place where a step is one row with adjacent columns.
struct Panels {
  const std::byte* data = nullptr;
  std::int64_t step_stride = 0;  ///< In bytes.
  std::int64_t panel_stride = 0;

  /// `row` starts a step, and `column` a panel.
  [[nodiscard]] std::int64_t offset_of(std::int64_t row, std::int64_t column, PanelFormat format) const {
    return format.steps(row) * step_stride + format.panels(column) * panel_stride;
  }
};

/// A part of a matrix whose rows and whose k each run over several dims, as the windows of a convolution do.
struct Windows {
  const TensorRef* dims = nullptr;  ///< Null for a matrix that two strides describe.
  int first_row_dim = 0, first_depth_dim = 0;
  bool has_long_runs = false;  ///< Its rows are evenly spaced, and it is read in place, one run along k at a time.
  std::int64_t first_row = 0, first_k = 0;
};

/// `out = alpha * a @ ((b + offsets) * scales) + addend`, for single matrices.
struct MatrixProduct {
  std::int64_t m = 0, k = 0, n = 0;
  Matrix a, b, offsets, scales, addend, out;
  float alpha = 1;
  Windows windows{};  ///< If it has dims, they take the place of the strides of `a`, and `a.data` is the whole's.

  [[nodiscard]] bool has_windows() const { return windows.dims != nullptr; }
  [[nodiscard]] bool reads_a_in_place() const {
    return a.dtype == f32 && a.has_adjacent_columns() && (!has_windows() || windows.has_long_runs);
  }

  struct Range {
    std::int64_t first, count;
  };

  void narrow(Range rows, Range depth, Range columns) {
    m = rows.count;
    k = depth.count;
    n = columns.count;
    if (!has_windows()) a.data = a.at(rows.first, depth.first);
    windows.first_row += rows.first;
    windows.first_k += depth.first;
    b.data = b.at(depth.first, columns.first);
    offsets.data = offsets.at(0, columns.first);
    scales.data = scales.at(0, columns.first);
    addend.data = addend.at(rows.first, columns.first);
    out.data = out.at(rows.first, columns.first);
  }
};

}  // namespace tilery::detail

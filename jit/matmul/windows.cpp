#include "jit/matmul/windows.hpp"

#include <algorithm>
#include <cstring>

#include "jit/matmul/matmul_convert.hpp"

namespace tilery::detail {
namespace {

/// Some adjacent dims of a tensor, counted through in row-major order.
struct DimRange {
  const TensorRef& tensor;
  int first, end;

  [[nodiscard]] std::int64_t stride() const { return tensor.strides[end - 1] * size_of(tensor.dtype); }

  [[nodiscard]] std::int64_t bytes_to(std::int64_t position) const {
    std::int64_t offset = 0;
    for (int dim = end - 1; dim > first; position /= tensor.extents[dim--])
      offset += position % tensor.extents[dim] * tensor.strides[dim];
    return (offset + position * tensor.strides[first]) * size_of(tensor.dtype);
  }

  /// How many positions from this one on are evenly spaced.
  [[nodiscard]] std::int64_t run_length(std::int64_t position) const {
    return tensor.extents[end - 1] - position % tensor.extents[end - 1];
  }

  /// Cuts `count` positions from `start` into such runs. `visit` gets the number of positions before a run, its length,
  /// and the bytes to its first element.
  template <class Visit>
  void for_each_run(std::int64_t start, std::int64_t count, const Visit& visit) const {
    for (std::int64_t done = 0, length = 0; done < count; done += length) {
      length = std::min(count - done, run_length(start + done));
      visit(done, length, bytes_to(start + done));
    }
  }
};

DimRange rows_of(const Windows& windows) { return {*windows.dims, windows.first_row_dim, windows.first_depth_dim}; }
DimRange depth_of(const Windows& windows) { return {*windows.dims, windows.first_depth_dim, windows.dims->rank}; }

}  // namespace

// A copy costs more the fewer columns share it. In place, each line reads all of `b` again.
bool has_long_runs(const TensorRef& windows, const MatrixProduct& line) {
  constexpr std::int64_t shortest_run = 96, fewest_rows = 4 * strip_rows, most_weights = 160 << 10;
  const std::int64_t run = windows.extents[windows.rank - 1];
  return line.reads_a_in_place() && line.b.dtype == f32 && run >= shortest_run && run < line.k &&
         line.m >= fewest_rows && line.k * line.n <= most_weights;
}

std::pair<Matrix, std::int64_t> run_from(const MatrixProduct& product, std::int64_t first_k) {
  const Windows& windows = product.windows;
  const DimRange depth = depth_of(windows);
  Matrix run = product.a.from(windows.first_row, 0);
  run.data += depth.bytes_to(windows.first_k + first_k);
  return {run, depth.run_length(windows.first_k + first_k)};
}

// The zeros after each run along k are overwritten by the next run.
void widen_windows(const MatrixProduct& product, std::int64_t first_k, std::int64_t k, Multiply multiply,
                   std::byte* words, std::int64_t stride) {
  const Windows& windows = product.windows;
  const DimRange rows = rows_of(windows), depth = depth_of(windows);
  const std::int64_t element_bytes = word_bytes / elements_per_word(multiply);
  rows.for_each_run(windows.first_row, product.m, [&](std::int64_t row, std::int64_t height, std::int64_t to_row) {
    depth.for_each_run(windows.first_k + first_k, k, [&](std::int64_t column, std::int64_t width, std::int64_t to_run) {
      const Matrix block{product.a.data + to_row + to_run, product.a.dtype, rows.stride(), depth.stride()};
      widen_rows(block, height, width, multiply, words + row * stride + column * element_bytes, stride);
    });
  });
  // A run can end on a whole vector of its own, but amid a word of the row.
  for (std::int64_t row = 0; element_bytes < word_bytes && row < product.m; ++row)
    std::memset(words + row * stride + k * element_bytes, 0, cache_line);
}

}  // namespace tilery::detail

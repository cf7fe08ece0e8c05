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

  /// Cuts `count` positions from `start` into runs that are evenly spaced. `visit` gets the number of positions before
  /// a run, its length, and the bytes to its first element.
  template <class Visit>
  void for_each_run(std::int64_t start, std::int64_t count, const Visit& visit) const {
    const std::int64_t longest = tensor.extents[end - 1];
    for (std::int64_t done = 0, length = 0; done < count; done += length) {
      std::int64_t position = start + done, offset = 0;
      length = std::min(count - done, longest - position % longest);
      for (int dim = end - 1; dim > first; position /= tensor.extents[dim--])
        offset += position % tensor.extents[dim] * tensor.strides[dim];
      visit(done, length, (offset + position * tensor.strides[first]) * size_of(tensor.dtype));
    }
  }
};

}  // namespace

// The zeros after each run along k are overwritten by the next run.
void widen_windows(const MatrixProduct& product, std::int64_t first_k, std::int64_t k, Multiply multiply,
                   std::byte* words, std::int64_t stride) {
  const Windows& windows = product.windows;
  const DimRange rows{*windows.dims, windows.first_row_dim, windows.first_depth_dim};
  const DimRange depth{*windows.dims, windows.first_depth_dim, windows.dims->rank};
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

#include "jit/matmul/series.hpp"

#include <algorithm>
#include <cstdlib>

#include "jit/matmul/strips.hpp"

namespace tilery::detail {
namespace {

std::int64_t operand_bytes(const MatrixProduct& product) {
  return (product.m * (product.k + product.n) * word_bytes) + product.k * std::abs(product.b.row_stride);
}

/// Prefetches an operand of the products from `index` on. One line in two is enough for the CPU to follow.
Cursor fetching(const Matrix& first, std::int64_t product_stride, std::int64_t index) {
  return {reinterpret_cast<std::uintptr_t>(first.data) + index * product_stride, 2 * cache_line, cache_line,
          product_stride};
}

}  // namespace

bool suits_series(const MatrixProduct& product, const MicroKernels& kernels) {
  constexpr std::int64_t longest = 64;
  const auto in_place = [](const Matrix& matrix) { return matrix.dtype == f32 && matrix.has_adjacent_columns(); };
  return !product.has_windows() && std::max({product.m, product.k, product.n}) <= longest && in_place(product.a) &&
         in_place(product.b) && operand_bytes(product) <= 16 << 10 &&
         (kernels.traits().masks_floats || product.n % kernels.traits().lanes == 0);
}

void multiply_series(const MatrixProduct& first, const Series& series, MicroKernels& kernels) {
  // The products of one round stay in the L1 cache until their last strip.
  const std::int64_t round = pieces(16 << 10, operand_bytes(first));
  const Strips strips(first, kernels.traits());
  MicroCall call{};
  call.steps = first.k;
  call.step_stride = first.b.row_stride;
  call.panel_stride = kernels.format().columns * word_bytes;
  call.b_strip_stride = series.b_stride;
  call.alpha = first.alpha;
  for (std::int64_t done = 0; done < series.count; done += round) {
    call.strips = std::min(round, series.count - done);
    for (std::int64_t strip = 0, row = 0; strip < strips.count; row += strips.rows(strip++)) {
      const auto rows_of = [&](const Matrix& matrix, std::int64_t stride) {
        return MicroRows{matrix.at(row, 0) + done * stride, matrix.row_stride, stride};
      };
      call.a = rows_of(first.a, series.a_stride);
      call.addend = rows_of(first.addend, series.addend_stride);
      call.out = rows_of(first.out, series.out_stride);
      call.b = first.b.data + done * series.b_stride;
      call.cursor = resting_cursor(call);
      if (strip == 0) call.cursor = fetching(first.b, series.b_stride, done + round);
      if (strip == 1) call.cursor = fetching(first.a, series.a_stride, done + round);
      multiply_strips(kernels, {.rows = strips.rows(strip)}, call, first.n);
    }
  }
}

}  // namespace tilery::detail

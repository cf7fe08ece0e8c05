#include "jit/matmul/transposed.hpp"

#include <utility>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/tile.hpp"

namespace tilery::detail {
namespace {

Blocking for_transpose(Blocking blocking) {
  std::swap(blocking.tile_m, blocking.tile_n);
  return blocking;
}

}  // namespace

MatrixProduct transposed(const MatrixProduct& product) {
  return {.m = product.n,
          .k = product.k,
          .n = product.m,
          .a = product.b.transposed(),
          .b = product.a.transposed(),
          .offsets = {},
          .scales = {},
          .addend = product.addend.transposed(),
          .out = product.out.transposed(),
          .alpha = product.alpha};
}

std::int64_t transposed_scratch_bytes(const Blocking& blocking, PanelFormat format) {
  return blocking.tile_n * word_row_stride(blocking.tile_m) + panel_scratch_bytes(for_transpose(blocking), format);
}

void multiply_by_transposed_panels(const MatrixProduct& tile, const Blocking& blocking, MicroKernels& kernels,
                                   std::byte* scratch) {
  MatrixProduct turned = transposed(tile);
  turned.addend = {};
  turned.out = {scratch, f32, word_row_stride(tile.m), word_bytes};
  multiply_by_panels(turned, {}, for_transpose(blocking), kernels, turned.out.at(tile.n, 0));
  const Matrix sums = turned.out.transposed(), addend = tile.addend, out = tile.out;
  for (std::int64_t column = 0; column < tile.n; ++column) {
    for (std::int64_t row = 0; row < tile.m; ++row) {
      const float sum = sums.element<float>(row, column);
      out.element<float>(row, column) = addend.data == nullptr ? sum : sum + addend.element<float>(row, column);
    }
  }
}

}  // namespace tilery::detail

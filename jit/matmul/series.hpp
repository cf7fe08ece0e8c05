// Many small products in a row, for which setting up a tile each would take longer than the sums.
#pragma once

#include <cstdint>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// `count` products of one shape, whose operands lie that many bytes apart.
struct Series {
  std::int64_t count;
  std::int64_t a_stride, b_stride, addend_stride, out_stride;
};

/// Whether `product` is small, and micro-kernels can read both of its operands where they are.
[[nodiscard]] bool suits_series(const MatrixProduct& product, const MicroKernels& kernels);

/// One call of a micro-kernel computes the same strip of many products.
void multiply_series(const MatrixProduct& first, const Series& series, MicroKernels& kernels);

}  // namespace tilery::detail

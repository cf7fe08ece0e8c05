#include "jit/matmul/batch.hpp"

#include <algorithm>
#include <array>

#include "jit/matmul/windows.hpp"

namespace tilery::detail {
namespace {

using Index = std::array<std::int64_t, max_step_rank>;

std::int64_t byte_stride(const TensorRef* tensor, int dim) {
  return tensor == nullptr ? 0 : tensor->strides[dim] * size_of(tensor->dtype);
}

Matrix first_matrix(const TensorRef* tensor, DType dtype_if_absent = f32) {
  if (tensor == nullptr) return {.dtype = dtype_if_absent};
  // The stride of a dim of extent 1 means nothing, and that of adjacent elements opens the most ways.
  const auto stride = [tensor](int dim) { return tensor->extents[dim] > 1 ? tensor->strides[dim] : 1; };
  const int element = size_of(tensor->dtype);
  return {tensor->data, tensor->dtype, stride(tensor->rank - 2) * element, stride(tensor->rank - 1) * element};
}

void unravel(std::int64_t flat, const TensorRef& shape, int dims, Index& index) {
  for (int dim = dims - 1; dim > 0; --dim) {
    index[dim] = flat % shape.extents[dim];
    flat /= shape.extents[dim];
  }
  index[0] = flat;
}

}  // namespace

ProductBatch::ProductBatch(const MatmulCall& call)
    : call_(call),
      first_{.m = call.a->extents[call.a->rank - 2],
             .k = call.a->extents[call.a->rank - 1],
             .n = call.b->extents[call.b->rank - 1],
             .a = first_matrix(call.a),
             .b = first_matrix(call.b),
             .offsets = first_matrix(call.b_offset),
             // A product of no terms is 0 even where a scale is infinite.
             .scales = first_matrix(call.a->extents[call.a->rank - 1] > 0 ? call.b_scale : nullptr),
             .addend = first_matrix(call.addend),
             .out = first_matrix(call.out, is_float(call.a->dtype) ? f32 : i32),
             .alpha = call.alpha},
      gathers_rows_(call.windows != nullptr && !has_long_runs(*call.windows, first_)),
      dims_(call.a->rank - 2) {
  bool is_even = call.windows == nullptr || call.windows->rank == call.a->rank;
  while (dims_ > 0 && can_fold(dims_ - 1)) {
    is_even &= continues(call.a, first_.a, --dims_);
    fold(dims_);
  }
  if (!is_even) first_.windows = {call.windows, dims_, call.a->rank - 1, !gathers_rows_};
  for (int dim = 0; dim < dims_; ++dim) size_ *= call.a->extents[dim];
}

bool ProductBatch::can_fold(int dim) const {
  if (call_.a->extents[dim] == 1) return true;
  const auto shared = [dim](const TensorRef* tensor) { return byte_stride(tensor, dim) == 0; };
  return shared(call_.b) && shared(call_.b_offset) && shared(call_.b_scale) &&
         (gathers_rows_ || continues(call_.a, first_.a, dim)) && continues(call_.addend, first_.addend, dim) &&
         continues(call_.out, first_.out, dim);
}

bool ProductBatch::continues(const TensorRef* tensor, const Matrix& matrix, int dim) const {
  return call_.a->extents[dim] == 1 || first_.m == 1 || byte_stride(tensor, dim) == first_.m * matrix.row_stride;
}

void ProductBatch::fold(int dim) {
  if (call_.a->extents[dim] == 1) return;
  if (first_.m == 1) {
    first_.a.row_stride = byte_stride(call_.a, dim);
    first_.addend.row_stride = byte_stride(call_.addend, dim);
    first_.out.row_stride = byte_stride(call_.out, dim);
  }
  first_.m *= call_.a->extents[dim];
}

MatrixProduct ProductBatch::operator[](std::int64_t index) const {
  MatrixProduct product = first_;
  if (index == 0) return product;
  Index position;
  unravel(index, *call_.a, dims_, position);
  const auto advance = [&](Matrix& matrix, const TensorRef* tensor) {
    if (tensor == nullptr) return;
    std::int64_t offset = 0;
    for (int dim = 0; dim < dims_; ++dim) offset += position[dim] * tensor->strides[dim];
    matrix.data += offset * size_of(matrix.dtype);
  };
  advance(product.a, call_.a);
  advance(product.b, call_.b);
  advance(product.offsets, call_.b_offset);
  if (product.scales.data != nullptr) advance(product.scales, call_.b_scale);
  advance(product.addend, call_.addend);
  advance(product.out, call_.out);
  return product;
}

Series ProductBatch::series_from(std::int64_t index, std::int64_t limit) const {
  const int last = dims_ - 1;
  std::int64_t length = call_.a->extents[last];
  const auto goes_on = [&](const TensorRef* tensor, int dim) {
    return byte_stride(tensor, dim) == length * byte_stride(tensor, last);
  };
  for (int dim = last - 1; dim >= 0; length *= call_.a->extents[dim--]) {
    if (!goes_on(call_.a, dim) || !goes_on(call_.b, dim) || !goes_on(call_.addend, dim) || !goes_on(call_.out, dim))
      break;
  }
  return {std::min(limit, length - index % length), byte_stride(call_.a, last), byte_stride(call_.b, last),
          byte_stride(call_.addend, last), byte_stride(call_.out, last)};
}

void ProductBatch::run_epilogue(std::int64_t index, std::int64_t row, std::int64_t column,
                                const MatrixProduct& tile) const {
  const int row_dim = call_.a->rank - 2;
  Index position;
  for (std::int64_t done = 0; done < tile.m;) {
    unravel(index * first_.m + row + done, *call_.a, row_dim + 1, position);
    const std::int64_t rows = std::min(tile.m - done, call_.a->extents[row_dim] - position[row_dim]);
    (*call_.epilogue)({.batch = position.data(),
                       .row = position[row_dim],
                       .rows = rows,
                       .column = column,
                       .columns = tile.n,
                       .sums = tile.out.at(done, 0),
                       .row_stride = tile.out.row_stride / word_bytes});
    done += rows;
  }
}

}  // namespace tilery::detail

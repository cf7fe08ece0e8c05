#include "bench/matmul/problem.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "dsl/error.hpp"
#include "jit/support/half.hpp"

namespace tilery::bench {
namespace {

std::vector<std::int64_t> extents(const Shape& shape, std::int64_t rows, std::int64_t columns, bool transposed) {
  if (transposed) std::swap(rows, columns);
  if (shape.batch == 1) return {rows, columns};
  return {shape.batch, rows, columns};
}

RandomOptions values_for(DType dtype, int seed) {
  if (is_float(dtype)) return {.seed = seed};
  return {.seed = seed, .low = dtype == i8 ? -128 : 0, .high = dtype == i8 ? 128 : 256};
}

double element(const Array& array, std::int64_t index) {
  switch (array.dtype()) {
    case f32: return array.data<float>()[index];
    case f16: return detail::f16_to_float(array.data<std::uint16_t>()[index]);
    case bf16: return detail::bf16_to_float(array.data<std::uint16_t>()[index]);
    case i32: return array.data<std::int32_t>()[index];
    case i8: return array.data<std::int8_t>()[index];
    default: return array.data<std::uint8_t>()[index];
  }
}

bool is_right(const Problem& p, std::int64_t matrix, std::int64_t row, std::int64_t column) {
  double sum = 0, magnitude = 0;
  for (std::int64_t i = 0; i < p.k; ++i) {
    const double term = element(p.left, matrix * p.m * p.k + (p.transpose_a ? i * p.m + row : row * p.k + i)) *
                        element(p.right, matrix * p.k * p.n + (p.transpose_b ? column * p.k + i : i * p.n + column));
    sum += term;
    magnitude += std::abs(term);
  }
  const double error = std::abs(element(p.result, (matrix * p.m + row) * p.n + column) - sum);
  if (!is_float(p.a)) return error == 0;
  const double rounding = p.a == f32 ? 0 : std::abs(sum) / (p.a == f16 ? 1024 : 128);
  return error <= 1e-6 * magnitude + rounding;
}

}  // namespace

std::string Shape::name() const {
  std::string text = detail::message("{}x{}x{}", m, k, n);
  if (batch > 1) text = detail::message("{} of {}", batch, text);
  if (!is_f32()) text += a == b ? detail::message(" {}", a) : detail::message(" {} by {}", a, b);
  if (transpose_a) text += " a^T";
  if (transpose_b) text += " b^T";
  if (!constant) text += " variable";
  return source.empty() ? text : text + " (" + source + ")";
}

Problem::Problem(const Shape& shape)
    : Shape(shape),
      left(Array::random(extents(shape, m, k, transpose_a), a, values_for(a, 1))),
      right(Array::random(extents(shape, k, n, transpose_b), b, values_for(b, 2))),
      result(Array::empty(extents(shape, m, n, false), result_dtype())) {}

bool Problem::is_solved_by(const std::function<void()>& run) const {
  std::memset(result.raw_data(), 0x7f, result.size() * size_of(result.dtype()));
  run();
  const std::int64_t rows = batch * m;
  for (std::int64_t i = 0; i < std::max(rows, n); ++i) {
    if (!is_right(*this, i % rows / m, i % m, i % n)) return false;
  }
  return true;
}

}  // namespace tilery::bench

#include "tests/support/plain_math.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/elements.hpp"

namespace plain {

Matrix::Matrix(Index row_count, Index column_count, const std::function<double(Index, Index)>& element)
    : rows(row_count), columns(column_count) {
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) values.push_back(element(row, column));
  }
}

Matrix::Matrix(const tilery::Array& array) : rows(1), columns(array.rank() == 0 ? 1 : array.shape().back()) {
  for (int dim = 0; dim + 1 < array.rank(); ++dim) rows *= array.shape()[dim];
  for (const float element : elements_of(array.to(tilery::f32))) values.push_back(element);
}

Matrix Matrix::row_range(Index first, Index count) const {
  return {count, columns, [&](Index row, Index column) { return (*this)(first + row, column); }};
}

Matrix Matrix::column_range(Index first, Index count) const {
  return {rows, count, [&](Index row, Index column) { return (*this)(row, first + column); }};
}

Matrix Matrix::transposed() const {
  return {columns, rows, [&](Index row, Index column) { return (*this)(column, row); }};
}

Matrix Matrix::map(const std::function<double(double)>& function) const {
  return {rows, columns, [&](Index row, Index column) { return function((*this)(row, column)); }};
}

void Matrix::append_rows(const Matrix& more) {
  rows += more.rows;
  values.insert(values.end(), more.values.begin(), more.values.end());
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns, [&](Index row, Index column) { return a(row, column) + b(row, column); }};
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns, [&](Index row, Index column) { return a(row, column) * b(row, column); }};
}

Matrix product(const Matrix& a, const Matrix& b) {
  return {a.rows, b.columns, [&](Index row, Index column) {
            double sum = 0;
            for (Index i = 0; i < a.columns; ++i) sum += a(row, i) * b(i, column);
            return sum;
          }};
}

Matrix no_rows(Index columns) { return {0, columns, nullptr}; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double gelu(double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2.0))); }
double to_int8(double x) { return std::isnan(x) ? 0 : std::clamp(std::nearbyint(x), -128.0, 127.0); }

Matrix softmax(const Matrix& x) {
  std::vector<double> peaks(x.rows, std::numeric_limits<double>::lowest()), totals(x.rows, 0);
  for (Index row = 0; row < x.rows; ++row) {
    for (Index column = 0; column < x.columns; ++column) peaks[row] = std::max(peaks[row], x(row, column));
    for (Index column = 0; column < x.columns; ++column) totals[row] += std::exp(x(row, column) - peaks[row]);
  }
  return {x.rows, x.columns, [&](Index row, Index column) {
            return totals[row] == 0 ? 0 : std::exp(x(row, column) - peaks[row]) / totals[row];
          }};
}

Matrix attention(const Matrix& q, const Matrix& k, const Matrix& v, double scale,
                 const std::function<double(Index, Index)>& shift) {
  const Matrix dots = product(q, k.transposed());
  const Matrix scores(q.rows, k.rows, [&](Index i, Index j) { return scale * dots(i, j) + shift(i, j); });
  return product(softmax(scores), v);
}

Matrix attention_by_heads(const Matrix& q, const Matrix& k, const Matrix& v, Index heads, double scale,
                          const std::function<double(Index, Index, Index)>& shift) {
  const Index depth = q.columns / heads;
  Matrix columns = no_rows(q.rows);
  for (Index head = 0; head < heads; ++head) {
    const auto own = [&](const Matrix& x) { return x.column_range(head * depth, depth); };
    const auto own_shift = [&](Index i, Index j) { return shift(head, i, j); };
    columns.append_rows(attention(own(q), own(k), own(v), scale, own_shift).transposed());
  }
  return columns.transposed();
}

double error(const Matrix& got, const Matrix& expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (got.rows != expected.rows || got.columns != expected.columns) return infinity;
  double difference = 0, magnitude = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < got.values.size(); ++i) {
    if (std::isnan(got.values[i] - expected.values[i])) return infinity;
    difference = std::max(difference, std::abs(got.values[i] - expected.values[i]));
    magnitude = std::max(magnitude, std::abs(expected.values[i]));
  }
  return difference / magnitude;
}

double tolerance(tilery::DType dtype) { return dtype == tilery::bf16 ? 2e-2 : dtype == tilery::f16 ? 3e-3 : 1e-5; }

}  // namespace plain

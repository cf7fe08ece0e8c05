// Matrices of doubles and textbook formulas on them: references that share no code with Tilery's ops.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/array/array.hpp"

namespace plain {

using Index = std::int64_t;

struct Matrix {
  Matrix(Index row_count, Index column_count, const std::function<double(Index, Index)>& element);
  /// The last dim gives the columns, and all others the rows.
  Matrix(const tilery::Array& array);

  /// An extent of 1 broadcasts.
  [[nodiscard]] double operator()(Index row, Index column) const {
    return values[(rows == 1 ? 0 : row) * columns + (columns == 1 ? 0 : column)];
  }
  [[nodiscard]] Matrix row_range(Index first, Index count) const;
  [[nodiscard]] Matrix column_range(Index first, Index count) const;
  [[nodiscard]] Matrix transposed() const;
  [[nodiscard]] Matrix map(const std::function<double(double)>& function) const;
  void append_rows(const Matrix& more);

  Index rows, columns;
  std::vector<double> values;
};

/// Elementwise, with `b` broadcast to `a`.
Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator*(const Matrix& a, const Matrix& b);
Matrix product(const Matrix& a, const Matrix& b);

Matrix no_rows(Index columns);
double sigmoid(double x);
double gelu(double x);
double to_int8(double x);

/// A row of -inf alone gives zeros.
Matrix softmax(const Matrix& x);

/// One head. `shift(query, key)` is added to each scaled score.
Matrix attention(const Matrix& q, const Matrix& k, const Matrix& v, double scale,
                 const std::function<double(Index, Index)>& shift);

/// The same for `heads` equal ranges of the columns. `shift` takes the head first.
Matrix attention_by_heads(const Matrix& q, const Matrix& k, const Matrix& v, Index heads, double scale,
                          const std::function<double(Index, Index, Index)>& shift);

/// The greatest difference, over the greatest expected magnitude. Infinite if the shapes differ or either holds NaN.
double error(const Matrix& got, const Matrix& expected);

/// A bound on `error` for a result that was rounded a few times to `dtype`.
double tolerance(tilery::DType dtype);

}  // namespace plain

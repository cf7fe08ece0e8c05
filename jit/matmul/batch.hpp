#pragma once

#include <cstdint>

#include "jit/matmul/matmul.hpp"
#include "jit/matmul/matrix.hpp"
#include "jit/matmul/series.hpp"

namespace tilery::detail {

/// A call as a list of products of single matrices. Where the last leading dims share one `b` and their rows are evenly
/// spaced, they count as more rows, so that `b` is read once for all of them. The rows of windows may lie anywhere.
class ProductBatch {
 public:
  explicit ProductBatch(const MatmulCall& call);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] const MatrixProduct& first() const { return first_; }
  [[nodiscard]] MatrixProduct operator[](std::int64_t index) const;

  /// The evenly spaced products from `index` on, but at most `limit`.
  [[nodiscard]] Series series_from(std::int64_t index, std::int64_t limit) const;

  /// Hands `tile.out`, which starts at `row` and `column` of product `index`, to the epilogue in the call's own terms.
  void run_epilogue(std::int64_t index, std::int64_t row, std::int64_t column, const MatrixProduct& tile) const;

 private:
  [[nodiscard]] bool can_fold(int dim) const;
  [[nodiscard]] bool continues(const TensorRef* tensor, const Matrix& matrix, int dim) const;
  void fold(int dim);

  const MatmulCall& call_;
  MatrixProduct first_;
  bool gathers_rows_;
  int dims_;  ///< The leading dims that were not folded.
  std::int64_t size_ = 1;
};

}  // namespace tilery::detail

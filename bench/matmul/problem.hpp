#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "runtime/array/array.hpp"

namespace tilery::bench {

/// `batch` products of `m` by `k` and `k` by `n`.
struct Shape {
  std::int64_t m, k, n;
  std::string source{};  ///< Where it comes from.
  DType a = f32, b = f32;
  bool constant = true;  ///< Whether `b` may be packed beforehand.
  bool transpose_a = false, transpose_b = false;
  std::int64_t batch = 1;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] double operations() const { return 2 * static_cast<double>(batch * m * k * n); }
  [[nodiscard]] bool is_f32() const { return a == f32 && b == f32; }
  [[nodiscard]] DType result_dtype() const { return is_float(a) ? a : i32; }
};

/// Random row-major operands of rank 2, or 3 in a batch, and the result that all contenders write.
struct Problem : Shape {
  explicit Problem(const Shape& shape);

  /// Clears `result`, calls `run`, and compares an element of each row and of each column with a sum in doubles.
  [[nodiscard]] bool is_solved_by(const std::function<void()>& run) const;

  Array left, right, result;
};

}  // namespace tilery::bench

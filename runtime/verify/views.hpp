// Strided views of host arrays: all that the interpreter needs to move elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "jit/support/function_ref.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

using Sizes = std::vector<std::int64_t>;

[[nodiscard]] std::int64_t count_of(std::span<const std::int64_t> shape);

/// Calls `visit` with each index of `shape`, in row-major order.
void for_each_index(const Sizes& shape, FunctionRef<void(const Sizes&)> visit);
/// The index of the element at a row-major position.
[[nodiscard]] Sizes index_at(const Sizes& shape, std::int64_t position);
/// How many elements lie between element [0, ..., 0] and `index`.
[[nodiscard]] std::int64_t offset_of(const Sizes& index, const Sizes& strides);

// Each of these views shares the memory of `x`, and keeps it alive.
[[nodiscard]] Array restrided(const Array& x, std::int64_t offset, Sizes shape, Sizes strides);
[[nodiscard]] Array permuted(const Array& x, const Sizes& order);
[[nodiscard]] Array swapped(const Array& x, std::int64_t first_dim, std::int64_t second_dim);
[[nodiscard]] Array expanded(const Array& x, const Sizes& shape);
[[nodiscard]] Array narrowed(const Array& x, std::int64_t dim, std::int64_t start, std::int64_t length,
                             std::int64_t step = 1);
[[nodiscard]] Array box_view(const Array& x, const Sizes& offsets, const Sizes& shape, const Sizes& steps = {},
                             const Sizes& dropped = {});
/// A copy if `x` is not contiguous.
[[nodiscard]] Array reshaped(const Array& x, Sizes shape);

/// `source` has the dtype of `target`, and broadcasts to its shape.
void copy_into(const Array& target, const Array& source);
[[nodiscard]] inline Array copy_of(const Array& x) { return x.to(x.dtype()); }
/// Row-major and of `dtype`. It is `x` itself if that will do.
[[nodiscard]] inline Array dense_as(const Array& x, DType dtype) {
  return x.dtype() == dtype ? x.contiguous() : x.to(dtype);
}

/// The dtype that holds every value of `dtype`, and that the interpreter reads it as: f32 or i64.
[[nodiscard]] constexpr DType wide_dtype(DType dtype) { return is_float(dtype) ? f32 : i64; }
[[nodiscard]] inline Array widened(const Array& x) { return dense_as(x, wide_dtype(x.dtype())); }

/// The elements of a contiguous array.
template <class T>
[[nodiscard]] std::span<T> flat(const Array& x) {
  return {reinterpret_cast<T*>(x.raw_data()), static_cast<std::size_t>(x.size())};
}

template <class T>
[[nodiscard]] Array rank_0(T value) {
  const Array scalar = Array::empty({}, dtype_of_element<T>());
  *scalar.data<T>() = value;
  return scalar;
}

/// A tensor as widened rows, each of which runs along `dims` in row-major order.
class Rows {
 public:
  Rows(const Array& x, Sizes dims);

  [[nodiscard]] std::int64_t count() const { return data_.shape()[0]; }
  [[nodiscard]] std::int64_t length() const { return data_.shape()[1]; }
  template <class T>
  [[nodiscard]] std::span<const T> row(std::int64_t i) const {
    return flat<const T>(data_).subspan(i * length(), length());
  }

  /// The way back, for rows along one dim: `rows` is [count, n], and the result has extent n in that dim.
  [[nodiscard]] Array restore(const Array& rows) const;

 private:
  Sizes order_;
  Sizes kept_;
  Array data_;
};

}  // namespace tilery::detail

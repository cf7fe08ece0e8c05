#pragma once

#include <vector>

#include "runtime/array/array.hpp"

/// The elements of an array of any strides, in row-major order. `T` must fit its dtype.
template <class T = float>
std::vector<T> elements_of(const tilery::Array& array) {
  const tilery::Array dense = array.contiguous();
  return {dense.data<const T>(), dense.data<const T>() + dense.size()};
}

/// A new array of rank 1 with these elements.
template <class T>
tilery::Array array_of(const std::vector<T>& elements) {
  const auto view = tilery::Array::view(elements.data(), {static_cast<std::int64_t>(elements.size())});
  return view.to(view.dtype());
}

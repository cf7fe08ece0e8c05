#pragma once

#include "common.hpp"

namespace tilery::detail::kernels {

/// Pairs element `i` of each row with element `i + depth / 2`.
inline Tensor rope_halves(const Tensor& input, const Tensor& cosines, const Tensor& sines) {
  const Int half = input.valid_shape(-1) / 2;
  const auto front = [&](const Tensor& x) { return widened(narrow(x, -1, 0, half)); };
  const auto back = [&](const Tensor& x) { return widened(narrow(x, -1, half, half)); };
  const Tensor first = front(input) * front(cosines) - back(input) * front(sines);
  const Tensor second = back(input) * back(cosines) + front(input) * back(sines);
  return cat({cast(first, input.dtype()), cast(second, input.dtype())}, {.dim = -1});
}

/// Pairs element `2i` of each row with element `2i + 1`.
inline Tensor rope_neighbours(const Tensor& input, const Tensor& cosines, const Tensor& sines) {
  const Tensor column = arange(input.valid_shape(-1), {.dtype = i32});
  const Tensor partner = widened(index_select(input, -1, column ^ 1));
  return cast(widened(input) * cosines + where((column & 1) == 0, -partner, partner) * sines, input.dtype());
}

}  // namespace tilery::detail::kernels

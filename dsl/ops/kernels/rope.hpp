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

/// Pairs element `2i` of each row with element `2i + 1`. Inside a row, both neighbours of each element are read as
/// shifted rows, which is several times faster than gathering the partners.
inline Tensor rope_neighbours(const Tensor& input, const Tensor& cosines, const Tensor& sines) {
  const Int last = max(input.valid_shape(-1) - 1, 1);
  const auto columns = [](const Tensor& x, const Int& start, const Int& stop) {
    return widened(slice(x, {.dim = -1, .start = start, .stop = stop}));
  };
  const auto rotated = [&](const Int& start, const Int& stop, const Tensor& partner) {
    const Tensor kept = columns(input, start, stop) * columns(cosines, start, stop);
    return cast(kept + partner * columns(sines, start, stop), input.dtype());
  };
  const Tensor is_even = (arange(last - 1, {.dtype = i32}) & 1) == 1;
  const Tensor partners = where(is_even, -columns(input, 2, last + 1), columns(input, 0, last - 1));
  return cat({rotated(0, 1, -columns(input, 1, 2)), rotated(1, last, partners),
              rotated(last, last + 1, columns(input, last - 1, last))},
             {.dim = -1});
}

}  // namespace tilery::detail::kernels

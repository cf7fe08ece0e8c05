// Windows that slide along spatial dims, for convolution and pooling.
#pragma once

#include <cstdint>
#include <vector>

#include "common.hpp"

namespace tilery::detail::kernels {

/// How a window moves along one dim. Its elements are its *taps*.
struct Sliding {
  std::int64_t taps = 1, stride = 1, dilation = 1;
  std::int64_t padding = 0;
  std::int64_t output_padding = 0;

  [[nodiscard]] std::int64_t span() const { return (taps - 1) * dilation + 1; }
};

/// One for each spatial dim.
using Geometry = std::vector<Sliding>;

inline Int count_taps(const Geometry& geometry) {
  Int count = 1;
  for (const Sliding& sliding : geometry) count *= sliding.taps;
  return count;
}

/// `x` with its dim `from` in the place `to`, and the others in their order.
inline Tensor moved(const Tensor& x, int from, int to) {
  std::vector<std::int64_t> order;
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim != from) order.push_back(dim);
  }
  order.insert(order.begin() + to, from);
  return permute(x, order);
}

/// A view in which `dim` counts the windows, and a new last dim their taps. `x` has its padding already.
inline Tensor windows_along(const Tensor& x, int dim, const Sliding& sliding) {
  const Tensor spans = unfold(x, dim, sliding.span(), {.step = sliding.stride});
  return sliding.dilation == 1 ? spans : slice(spans, {.dim = -1, .step = sliding.dilation});
}

/// For each of `tensors` and each tap, a view of what that tap sees in every window.
inline std::vector<Tensor> taps_along(const std::vector<Tensor>& tensors, int dim, const Sliding& sliding) {
  std::vector<Tensor> taps;
  for (const Tensor& x : tensors) {
    const Tensor windows = moved(windows_along(x, dim, sliding), x.rank(), 0);
    for (std::int64_t tap = 0; tap < sliding.taps; ++tap) taps.push_back(windows(tap));
  }
  return taps;
}

}  // namespace tilery::detail::kernels

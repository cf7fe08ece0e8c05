#pragma once

#include <cstdint>
#include <vector>

#include "sliding.hpp"

namespace tilery::detail::kernels {

/// The windows of a pool on `x`, which is `[batch, channels, ...]` in any layout.
struct Pool {
  Tensor x;
  Geometry geometry;
  bool ceil_mode = false;

  [[nodiscard]] Tensor greatest() const {
    return reduced(
        -infinity, [](const Tensor& a, const Tensor& b) { return maximum(a, b); },
        [](const Tensor& windows) { return amax(windows, {.dim = -1}); });
  }

  [[nodiscard]] Tensor average(bool counts_padding) const {
    const Tensor sums = reduced(
        0, [](const Tensor& a, const Tensor& b) { return widened(a) + widened(b); },
        [](const Tensor& windows) { return sum(widened(windows), {.dim = -1}); });
    Int whole = 1;
    OptionalTensor partial;
    for (int dim = 2; dim < x.rank(); ++dim) {
      if (ceil_mode || (!counts_padding && along(dim).padding > 0)) {
        partial = times(counted_taps(dim, sums.valid_shape(dim), counts_padding), partial);
      } else {
        whole *= along(dim).taps;
      }
    }
    return partial ? widened(sums) / (*partial * whole) : widened(sums) / whole;
  }

  [[nodiscard]] Int count_windows(int dim) const {
    const Sliding& sliding = along(dim);
    const Int last_element = x.valid_shape(dim) + sliding.padding - 1;
    const Int room = last_element + sliding.padding + 1 - sliding.span();
    return 1 + (ceil_mode ? min(ceil_div(room, sliding.stride), last_element / sliding.stride) : room / sliding.stride);
  }

 private:
  [[nodiscard]] const Sliding& along(int dim) const { return geometry[dim - 2]; }

  [[nodiscard]] Tensor padded(float filler) const {
    Shape pads;
    bool is_needed = false;
    for (int dim = x.rank() - 1; dim >= 2; --dim) {
      const Sliding& sliding = along(dim);
      const Int end = (count_windows(dim) - 1) * sliding.stride + sliding.span() - sliding.padding;
      const Int after = ceil_mode ? max(end - x.valid_shape(dim), 0) : Int(sliding.padding);
      pads.insert(pads.end(), {sliding.padding, after});
      is_needed |= sliding.padding > 0 || !after.is_constant() || after.value() > 0;
    }
    return is_needed ? pad(x, pads, {.value = filler}) : x;
  }

  /// A small window is one elementwise step over its taps. A larger one is reduced dim by dim.
  template <class Combine, class Reduce>
  [[nodiscard]] Tensor reduced(float filler, const Combine& combine, const Reduce& reduce) const {
    constexpr std::int64_t most_taps = 12;  // So many addresses stay in registers.
    std::vector<Tensor> taps = {padded(filler)};
    const auto combined = [&] {
      Tensor result = taps[0];
      for (std::size_t i = 1; i < taps.size(); ++i) result = combine(result, taps[i]);
      return result;
    };
    for (int dim = 2; dim < x.rank(); ++dim) {
      if (std::ssize(taps) * along(dim).taps > most_taps) taps = {combined()};
      taps = along(dim).taps > most_taps ? std::vector{reduce(windows_along(taps[0], dim, along(dim)))}
                                         : taps_along(taps, dim, along(dim));
    }
    return combined();
  }

  /// How many taps of each window count for its mean, shaped to broadcast along `dim`.
  [[nodiscard]] Tensor counted_taps(int dim, const Int& windows, bool counts_padding) const {
    const Sliding& sliding = along(dim);
    const std::int64_t margin = counts_padding ? sliding.padding : 0;
    const Tensor starts = arange(windows) * sliding.stride - sliding.padding;
    const Tensor counts = minimum(starts + sliding.taps, x.valid_shape(dim) + margin) - maximum(starts, -margin);
    Shape shape(x.rank() - dim, 1);
    shape[0] = windows;
    return reshape(cast(counts, f32), shape);
  }
};

}  // namespace tilery::detail::kernels

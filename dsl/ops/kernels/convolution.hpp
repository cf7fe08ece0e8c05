// Convolution with the channels last. An *image* here is `[groups, batch, ..., channels]`, and a *filter* is
// `[groups, taps, channels, outputs]`.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sliding.hpp"

namespace tilery::detail::kernels {

inline Int count_elements(const Tensor& x) {
  Int count = 1;
  for (const Int& extent : x.valid_shape()) count *= extent;
  return count;
}

/// `x` itself if its elements lie in row-major order, and otherwise such a copy.
inline Tensor row_major(const Tensor& x) { return reshape(reshape(x, {count_elements(x)}), x.valid_shape()); }

/// The zeros before and after a spatial dim.
using Border = std::pair<std::int64_t, std::int64_t>;

/// An image in row-major memory, with borders. A `pad` would keep the layout that the image has.
inline Tensor bordered(const Tensor& image, const std::vector<Border>& borders) {
  if (borders == std::vector<Border>(borders.size())) return row_major(image);
  Shape shape = image.valid_shape(), inside(image.rank(), 0);
  for (int dim = 2; dim < image.rank() - 1; ++dim) {
    shape[dim] += borders[dim - 2].first + borders[dim - 2].second;
    inside[dim] = borders[dim - 2].first;
  }
  const Tensor memory = empty(shape, image.dtype());
  assemble(image, inside, memory);
  const auto clear = [&](int dim, const Int& start, std::int64_t width) {
    Shape side = shape, offsets(image.rank(), 0);
    side[dim] = width;
    offsets[dim] = start;
    if (width > 0) assemble(zeros(side, image.dtype()), offsets, memory);
  };
  for (int dim = 2; dim < image.rank() - 1; ++dim) {
    clear(dim, 0, borders[dim - 2].first);
    clear(dim, inside[dim] + image.valid_shape(dim), borders[dim - 2].second);
  }
  return memory;
}

/// The shape of an image with its groups and its batch as one dim, which leaves room for three dims of taps.
inline Shape without_groups(Shape shape) {
  shape[1] *= shape[0];
  return {shape.begin() + 1, shape.end()};
}

/// One product of all windows with the filter. The compiler reads the windows block by block, where they lie.
inline Tensor correlate_by_product(const Tensor& image, const Tensor& filter, const Geometry& geometry) {
  const int last = image.rank() - 2;
  const Int depth = filter.valid_shape(1) * filter.valid_shape(2);
  Tensor windows = reshape(image, without_groups(image.valid_shape()));
  Shape rows = {image.valid_shape(0), image.valid_shape(1)}, columns(image.rank() - 2, 1);
  for (int dim = 1; dim < last; ++dim) {
    windows = windows_along(windows, dim, geometry[dim - 1]);
    rows.push_back(windows.valid_shape(dim));
  }
  rows.push_back(depth);
  columns[0] = filter.valid_shape(0);
  columns.insert(columns.end(), {depth, filter.valid_shape(3)});
  const Tensor weights = reshape(filter, columns);
  return matmul(reshape(moved(windows, last, windows.rank() - 1), rows), weights, {.out_dtype = f32});
}

/// Each channel on its own. The filter has one channel, and its outputs are one or more for each channel of the image.
inline Tensor correlate_by_channel(const Tensor& image, const Tensor& filter, const Geometry& geometry) {
  const Int channels = image.valid_shape(-1), outputs = filter.valid_shape(3);
  const Tensor weights = reshape(reshape(filter, {count_elements(filter)}), {-1, outputs / channels, channels});
  std::vector<Tensor> taps = {unsqueeze(image, -2)};
  for (int dim = 2; dim < image.rank() - 1; ++dim) taps = taps_along(taps, dim, geometry[dim - 2]);
  Tensor sums = widened(taps[0]) * widened(weights(0));
  for (std::size_t tap = 1; tap < taps.size(); ++tap) sums = sums + widened(taps[tap]) * widened(weights(tap));
  Shape shape = sums.valid_shape();
  shape.pop_back();
  shape.back() = outputs;
  return reshape(sums, shape);
}

/// The arguments of a convolution as an image and a filter, and the way back.
class Convolution {
 public:
  Convolution(const Tensor& x, const Tensor& weight, Geometry geometry, std::int64_t groups, bool is_transposed)
      : geometry(std::move(geometry)),
        outputs_((is_transposed ? weight.valid_shape(1) * groups : weight.valid_shape(0)).value()) {
    constexpr std::int64_t most_unrolled_taps = 128;
    const std::int64_t channels = (is_transposed ? weight.valid_shape(0) / groups : weight.valid_shape(1)).value();
    const Int taps = count_taps(this->geometry);
    is_depthwise_ = groups > 1 && channels == 1 && outputs_ > 0 && taps.value() <= most_unrolled_taps;
    const std::int64_t count = is_depthwise_ ? 1 : groups, each = outputs_ / count;
    filter = is_transposed ? permute(reshape(weight, {count, channels, each, taps}), {0, 3, 1, 2})
                           : permute(reshape(weight, {count, each, channels, taps}), {0, 3, 2, 1});

    const int last = x.rank() - 1;
    Tensor pixels = moved(x, 1, last);
    Shape shape = pixels.valid_shape();
    if (is_depthwise_ && outputs_ > groups) {
      Shape repeated = shape;
      repeated.emplace_back(outputs_ / groups);
      pixels = expand(unsqueeze(pixels, -1), repeated);
    }
    shape.back() = count;
    shape.emplace_back(is_depthwise_ ? outputs_ : channels);
    image = moved(reshape(pixels, shape), last, 0);
  }

  /// The f32 image of sums over the windows of `padded`.
  [[nodiscard]] Tensor correlate(const Tensor& padded, const Tensor& weights, const Geometry& windows) const {
    return (is_depthwise_ ? correlate_by_channel : correlate_by_product)(padded, weights, windows);
  }

  [[nodiscard]] Tensor sums() const {
    std::vector<Border> borders;
    bool is_pointwise = !is_depthwise_;  // Then the product reads any layout well.
    for (const Sliding& sliding : geometry) {
      borders.emplace_back(sliding.padding, sliding.padding);
      is_pointwise &= sliding.taps == 1 && sliding.padding == 0;
    }
    return correlate(is_pointwise ? image : bordered(image, borders), filter, geometry);
  }

  /// From an image of sums to `[batch, outputs, ...]`.
  [[nodiscard]] Tensor finish(const Tensor& sums, const OptionalTensor& bias) const {
    const int last = sums.rank() - 2;
    Shape shape = sums.valid_shape();
    shape.erase(shape.begin());
    shape.back() = outputs_;
    const Tensor y = plus(reshape(moved(sums, 0, last), shape), bias);
    return moved(y.dtype() == image.dtype() ? y : cast(y, image.dtype()), last, 1);
  }

  Geometry geometry;
  Tensor image, filter;

 private:
  std::int64_t outputs_;
  bool is_depthwise_ = false;
};

}  // namespace tilery::detail::kernels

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

/// The windows of an image as `[groups * batch, ..., channels, taps...]`. The compiler reads a reshape of them where
/// they lie.
inline Tensor windows_of(const Tensor& image, const Geometry& geometry) {
  Tensor windows = reshape(image, without_groups(image.valid_shape()));
  for (int dim = 0; dim < std::ssize(geometry); ++dim) windows = windows_along(windows, dim + 1, geometry[dim]);
  return windows;
}

/// The groups, the batch and the counts of windows, and then `rest`.
inline Shape for_each_window(const Tensor& image, const Tensor& windows, const Shape& rest) {
  Shape shape = {image.valid_shape(0), image.valid_shape(1)};
  for (int dim = 1; dim < image.rank() - 2; ++dim) shape.push_back(windows.valid_shape(dim));
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

/// `[count, rows, columns]` with dims of 1 after the first, so that it has that rank.
inline Tensor stacked_for(int rank, const Tensor& x, const Int& count, const Int& rows, const Int& columns) {
  Shape shape(rank - 2, 1);
  shape[0] = count;
  shape.insert(shape.end(), {rows, columns});
  return reshape(x, shape);
}

inline Tensor correlate_by_product(const Tensor& image, const Tensor& filter, const Geometry& geometry) {
  const Int depth = filter.valid_shape(1) * filter.valid_shape(2);
  const Tensor weights = stacked_for(image.rank(), filter, filter.valid_shape(0), depth, filter.valid_shape(3));
  const Tensor windows = windows_of(image, geometry);
  const Tensor rows =
      reshape(moved(windows, image.rank() - 2, windows.rank() - 1), for_each_window(image, windows, {depth}));
  return matmul(rows, weights, {.out_dtype = f32});
}

/// Each channel on its own. The filter has one channel, and its outputs are one or more sets for those of the image.
inline Tensor correlate_by_channel(const Tensor& image, const Tensor& filter, const Geometry& geometry) {
  const Int channels = image.valid_shape(-1), taps = filter.valid_shape(1), sets = filter.valid_shape(3) / channels;
  const Tensor by_tap = widened(reshape(reshape(filter, {count_elements(filter)}), {taps, sets, channels}));
  const Tensor weights = stacked_for(image.rank() + 1, permute(by_tap, {1, 2, 0}), sets, channels, taps);
  const Tensor windows = windows_of(image, geometry);
  const Tensor sums = sum(reshape(windows, for_each_window(image, windows, {channels, taps})) * weights, {.dim = -1});
  return reshape(moved(sums, 0, sums.rank() - 2), for_each_window(image, windows, {sets * channels}));
}

/// Whether groups have so few outputs that lanes do better to run across the groups.
inline bool has_small_groups(const Tensor& filter, const Geometry& geometry) {
  const auto extent = [&](int dim) { return filter.valid_shape(dim).value(); };
  const bool is_small = extent(2) > 0 && extent(2) <= 16 && extent(3) > 0 && extent(3) <= 8;
  return is_small && extent(0) >= 8 && geometry.back().dilation == 1;
}

/// With the groups as its channels, and a group's channels as more positions along its last dim, it is depthwise.
inline Tensor correlate_across_groups(const Tensor& image, const Tensor& filter, Geometry geometry,
                                      std::vector<Border> borders) {
  const int last = image.rank() - 1;
  const Int groups = filter.valid_shape(0), outputs = filter.valid_shape(3);
  const std::int64_t channels = filter.valid_shape(2).value();
  borders.emplace_back();
  const Tensor padded = bordered(unsqueeze(moved(widened(image), 0, last), 0), borders);
  Shape shape = padded.valid_shape();
  shape[last - 1] *= channels;
  shape.erase(shape.begin() + last);
  geometry.back().taps *= channels;
  geometry.back().stride *= channels;
  const Tensor weights = reshape(moved(filter, 0, 3), {1, count_taps(geometry), 1, outputs * groups});
  const Tensor sums = squeeze(correlate_by_channel(reshape(padded, shape), weights, geometry), 0);
  shape = sums.valid_shape();
  shape.back() = outputs;
  shape.push_back(groups);
  return moved(reshape(sums, shape), last, 0);
}

/// The arguments of a convolution as an image and a filter, and the way back.
class Convolution {
 public:
  Convolution(const Tensor& x, const Tensor& weight, Geometry geometry, std::int64_t groups, bool is_transposed)
      : geometry(std::move(geometry)),
        dtype_(x.dtype()),
        outputs_((is_transposed ? weight.valid_shape(1) * groups : weight.valid_shape(0)).value()) {
    const std::int64_t channels = (is_transposed ? weight.valid_shape(0) / groups : weight.valid_shape(1)).value();
    const Int taps = count_taps(this->geometry);
    is_depthwise_ = groups > 1 && channels == 1 && outputs_ > 0;
    const std::int64_t count = is_depthwise_ ? 1 : groups, each = outputs_ / count;
    if (is_transposed) {
      filter = permute(reshape(weight, {count, channels, each, taps}), {0, 3, 1, 2});
    } else {
      // Reordering each output's weights stays in cache, and a product transposes the rest well. But it packs a
      // transposed constant only for groups that start on a whole panel.
      const Tensor by_output = transpose(reshape(weight, {count, each, channels, taps}), 2, 3);
      filter = moved(count == 1 ? row_major(by_output) : by_output, 1, 3);
    }

    const int last = x.rank() - 1;
    Tensor pixels = moved(is_depthwise_ ? widened(x) : x, 1, last);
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
    if (has_small_groups(filter, geometry)) return correlate_across_groups(image, filter, geometry, borders);
    return correlate(is_pointwise ? image : bordered(image, borders), filter, geometry);
  }

  /// From an image of sums to `[batch, outputs, ...]`.
  [[nodiscard]] Tensor finish(const Tensor& sums, const OptionalTensor& bias) const {
    const int last = sums.rank() - 2;
    Shape shape = sums.valid_shape();
    shape.erase(shape.begin());
    shape.back() = outputs_;
    const Tensor y = plus(reshape(moved(sums, 0, last), shape), bias);
    return moved(dtype_ == f32 ? y : cast(y, dtype_), last, 1);
  }

  Geometry geometry;
  Tensor image, filter;

 private:
  DType dtype_;
  std::int64_t outputs_;
  bool is_depthwise_ = false;
};

}  // namespace tilery::detail::kernels

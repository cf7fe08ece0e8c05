// Tap `k` of a transposed convolution takes input `i` to position `i * stride + k * dilation`. The positions with one
// remainder by the stride, a *phase*, are an ordinary convolution with some of the taps. So no zeros are multiplied.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "convolution.hpp"

namespace tilery::detail::kernels {

/// Adjacent phases of one dim with equal numbers of taps. They share their windows, as more outputs of one product.
struct Phases {
  std::int64_t first_tap, count;
  std::int64_t period;  ///< From a tap to the next of the same phase.
  Sliding windows;
  std::int64_t first;  ///< The remainder of the first phase.
  std::int64_t lead;   ///< How far its window starts before the input of the same number.
};

/// How many phases of a dim have any taps.
inline std::int64_t count_phases(const Sliding& sliding) {
  return std::min(sliding.stride / std::gcd(sliding.stride, sliding.dilation), sliding.taps);
}

inline std::vector<Phases> phases_of(const Sliding& sliding) {
  const std::int64_t common = std::gcd(sliding.stride, sliding.dilation), period = sliding.stride / common;
  std::vector<Phases> runs;
  for (std::int64_t tap = 0; tap < count_phases(sliding); ++tap) {
    const Sliding windows{.taps = (sliding.taps - tap - 1) / period + 1, .dilation = sliding.dilation / common};
    const std::int64_t position = tap * sliding.dilation;
    if (sliding.dilation == 1 && tap > 0 && runs.back().windows.taps == windows.taps) {
      ++runs.back().count;
    } else {
      runs.push_back(
          {tap, 1, period, windows, position % sliding.stride, position / sliding.stride + windows.span() - 1});
    }
  }
  return runs;
}

class TransposedConvolution {
 public:
  explicit TransposedConvolution(const Convolution& convolution) : convolution_(convolution) {
    const Tensor& image = convolution.image;
    Shape shape = {image.valid_shape(0) * image.valid_shape(1)};
    bool has_gaps = false;
    for (const Sliding& sliding : convolution.geometry) {
      const std::vector<Phases>& runs = runs_.emplace_back(phases_of(sliding));
      const std::int64_t beyond =
          floor_quotient(sliding.span() + sliding.output_padding - sliding.padding - 1, sliding.stride);
      borders_.emplace_back(std::ranges::max(runs, {}, &Phases::lead).lead, std::max<std::int64_t>(beyond, 0));
      shape.insert(shape.end(), {image.valid_shape(std::ssize(runs_) + 1) + beyond, sliding.stride});
      has_gaps |= count_phases(sliding) < sliding.stride;
    }
    shape.push_back(convolution.filter.valid_shape(3));
    padded_ = bordered(image, borders_);
    memory_ = empty(shape, f32);
    if (has_gaps) memory_(all) = 0;
  }

  /// The image of sums.
  [[nodiscard]] Tensor sums() const {
    store_phases({});
    Shape shape = convolution_.image.valid_shape();
    for (int dim = 0; dim < dims(); ++dim) shape[dim + 2] = rounds(dim) * convolution_.geometry[dim].stride;
    shape.back() = memory_.valid_shape(-1);
    Tensor y = reshape(memory_, shape);
    for (int dim = 0; dim < dims(); ++dim) {
      const Sliding& sliding = convolution_.geometry[dim];
      y = narrow(y, dim + 2, sliding.padding, extent_from(convolution_.image.valid_shape(dim + 2), sliding));
    }
    return y;
  }

  [[nodiscard]] static Int extent_from(const Int& input, const Sliding& sliding) {
    return (input - 1) * sliding.stride + sliding.span() + sliding.output_padding - 2 * sliding.padding;
  }

 private:
  [[nodiscard]] int dims() const { return static_cast<int>(runs_.size()); }
  /// How many positions each phase has.
  [[nodiscard]] Int rounds(int dim) const { return memory_.valid_shape(1 + 2 * dim); }

  /// Stores the phases that are `chosen` in the first dims, and any in the others.
  void store_phases(const std::vector<Phases>& chosen) const {
    if (std::ssize(chosen) == dims()) return store(chosen);
    for (const Phases& phases : runs_[chosen.size()]) {
      std::vector<Phases> longer = chosen;
      longer.push_back(phases);
      store_phases(longer);
    }
  }

  void store(const std::vector<Phases>& chosen) const {
    Tensor image = padded_;
    Geometry windows;
    Shape shape = {memory_.valid_shape(0)}, offsets = {0};
    std::vector<std::int64_t> interleaved = {0};
    for (int dim = 0; dim < dims(); ++dim) {
      const Phases& phases = chosen[dim];
      windows.push_back(phases.windows);
      image = narrow(image, dim + 2, borders_[dim].first - phases.lead, rounds(dim) + phases.windows.span() - 1);
      shape.push_back(rounds(dim));
      offsets.insert(offsets.end(), {0, phases.first});
      interleaved.insert(interleaved.end(), {1 + dim, 1 + dims() + dim});
    }
    for (const Phases& phases : chosen) shape.emplace_back(phases.count);
    shape.push_back(memory_.valid_shape(-1));
    offsets.emplace_back(0);
    interleaved.push_back(1 + 2 * dims());
    const Tensor sums = convolution_.correlate(image, filter_for(chosen), windows);
    assemble(permute(reshape(sums, shape), interleaved), offsets, memory_);
  }

  /// The taps of these phases, last first, with the outputs of each phase after those of the one before.
  [[nodiscard]] Tensor filter_for(const std::vector<Phases>& chosen) const {
    std::vector<std::int64_t> taps = {0};
    const auto spread = [&](int dim, std::int64_t start, std::int64_t count, std::int64_t step) {
      std::int64_t distance = 1;
      for (int later = dim + 1; later < dims(); ++later) distance *= convolution_.geometry[later].taps;
      for (const std::int64_t tap : std::exchange(taps, {})) {
        for (std::int64_t i = 0; i < count; ++i) taps.push_back(tap + (start + i * step) * distance);
      }
    };
    for (int dim = 0; dim < dims(); ++dim) {
      const Phases& phases = chosen[dim];
      spread(dim, (phases.windows.taps - 1) * phases.period, phases.windows.taps, -phases.period);
    }
    const std::int64_t each = std::ssize(taps);
    for (int dim = 0; dim < dims(); ++dim) spread(dim, chosen[dim].first_tap, chosen[dim].count, 1);
    const std::int64_t count = std::ssize(taps) / each;

    const Shape whole = convolution_.filter.valid_shape();
    const Tensor picked = index_select(convolution_.filter, 1, from_list(taps));
    const Tensor by_phase = reshape(picked, {whole[0], each, count, whole[2], whole[3]});
    return reshape(transpose(by_phase, 2, 3), {whole[0], each, whole[2], count * whole[3]});
  }

  const Convolution& convolution_;
  std::vector<std::vector<Phases>> runs_;
  std::vector<Border> borders_;
  Tensor padded_;
  Tensor memory_;  ///< `[images, round, phase, round, phase, ..., outputs]`
};

}  // namespace tilery::detail::kernels

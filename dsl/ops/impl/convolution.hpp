#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "../../impl/linkage.hpp"
#include "../convolution.hpp"
#include "../kernels/pooling.hpp"
#include "../kernels/transposed_convolution.hpp"
#include "checks.hpp"

namespace tilery::detail {

/// Keeps the arithmetic on sizes, strides and paddings far from overflow.
inline constexpr std::int64_t max_window_setting = std::int64_t{1} << 30;

inline Tensor checked_images(const Arguments& args) {
  const Tensor x = TensorCheck(args, "x").floating().tensor();
  if (x.rank() < 3 || x.rank() > 5) refuse("x has rank {}, but needs a batch, channels and 1 to 3 more dims", x.rank());
  for (int dim = 2; dim < x.rank(); ++dim) require(x.valid_shape(dim) > 0, "x is empty in dim {}", dim);
  return x;
}

inline std::int64_t checked_setting(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least || value > max_window_setting)
    refuse("{} holds {}, outside [{}, {}]", name, value, least, max_window_setting);
  return value;
}

/// Sets a field for each spatial dim from the argument `name`.
inline void read_setting(const Arguments& args, std::string_view name, std::int64_t least, kernels::Geometry& geometry,
                         std::int64_t kernels::Sliding::*field) {
  const auto& list = args.node.get<std::vector<std::int64_t>>(name);
  if (list.size() != 1 && list.size() != geometry.size())
    refuse("{} has {} entries, but x has {} spatial dims", name, list.size(), geometry.size());
  for (std::size_t dim = 0; dim < geometry.size(); ++dim)
    geometry[dim].*field = checked_setting(name, list[list.size() == 1 ? 0 : dim], least);
}

inline void require_window_fits(const Bool& fits, const Tensor& x, int dim, const kernels::Sliding& sliding) {
  require(fits, "a window spans {} elements in dim {}, but x has {} with its padding", sliding.span(), dim,
          x.valid_shape(dim) + 2 * sliding.padding);
}

inline void check_transposition(const Tensor& x, const kernels::Geometry& geometry) {
  constexpr std::int64_t most_taps = 1 << 20,
                         most_dilated_phases = 1024;  // Tracing lists the one, and unrolls the other.
  const std::int64_t taps = count_taps(geometry).value();
  if (taps > most_taps) refuse("weight has {} taps, but a transposed one may have {}", taps, most_taps);
  std::int64_t phases = 1;
  for (int dim = 2; dim < x.rank(); ++dim) {
    const kernels::Sliding& sliding = geometry[dim - 2];
    if (sliding.output_padding >= std::max(sliding.stride, sliding.dilation))
      refuse("output_padding holds {}, but must be less than the stride or the dilation", sliding.output_padding);
    const Int extent = kernels::TransposedConvolution::extent_from(x.valid_shape(dim), sliding);
    require(extent > 0, "a padding of {} leaves the result an extent of {} in dim {}", sliding.padding, extent, dim);
    if (sliding.dilation > 1) phases *= count_phases(sliding);
  }
  if (phases > most_dilated_phases)
    refuse("the strides and dilations split the result into {} parts, but the limit is {}", phases,
           most_dilated_phases);
}

inline kernels::Geometry convolution_geometry(const Arguments& args, const Tensor& x, const Tensor& weight) {
  using kernels::Sliding;
  kernels::Geometry geometry;
  for (int dim = 2; dim < x.rank(); ++dim)
    geometry.push_back({.taps = checked_setting("the shape of weight", weight.valid_shape(dim).value(), 1)});
  read_setting(args, "stride", 1, geometry, &Sliding::stride);
  read_setting(args, "padding", 0, geometry, &Sliding::padding);
  read_setting(args, "dilation", 1, geometry, &Sliding::dilation);
  read_setting(args, "output_padding", 0, geometry, &Sliding::output_padding);
  if (args.flag("transposed")) {
    check_transposition(x, geometry);
    return geometry;
  }
  for (int dim = 2; dim < x.rank(); ++dim) {
    const Sliding& sliding = geometry[dim - 2];
    require_window_fits(x.valid_shape(dim) + 2 * sliding.padding >= sliding.span(), x, dim, sliding);
  }
  return geometry;
}

TILERY_INLINE std::vector<Tensor> trace_convolution(const Arguments& args) {
  const Tensor x = checked_images(args);
  const Tensor weight = TensorCheck(args, "weight").floating().shape(WantedShape(x.rank(), any_extent)).tensor();
  const Shape sizes = weight.valid_shape();
  if (!std::ranges::all_of(sizes, [](const Int& extent) { return extent.is_constant(); }))
    refuse("the extents of weight must be static");
  const std::int64_t groups = checked_setting("groups", args.integer("groups"), 1);
  if (sizes[0].value() % groups != 0)
    refuse("groups is {}, which does not divide the extent {} in dim 0 of weight", groups, sizes[0].value());

  const bool is_transposed = args.flag("transposed");
  const Int channels = is_transposed ? sizes[0] : sizes[1] * groups;
  const Int outputs = is_transposed ? sizes[1] * groups : sizes[0];
  require(x.valid_shape(1) == channels, "x has {} channels, but weight and groups call for {}", x.valid_shape(1),
          channels);
  const kernels::OptionalTensor bias = TensorCheck(args, "bias").floating().shape({outputs}).optional();

  const kernels::Convolution convolution(x, weight, convolution_geometry(args, x, weight), groups, is_transposed);
  const Tensor sums = is_transposed ? kernels::TransposedConvolution(convolution).sums() : convolution.sums();
  return {convolution.finish(sums, bias)};
}

inline kernels::Pool checked_pool(const Arguments& args, bool has_dilation) {
  using kernels::Sliding;
  const Tensor x = checked_images(args);
  kernels::Geometry geometry(x.rank() - 2);
  const bool has_stride = args.has("stride") && !args.node.get<std::vector<std::int64_t>>("stride").empty();
  read_setting(args, "kernel_size", 1, geometry, &Sliding::taps);
  read_setting(args, has_stride ? "stride" : "kernel_size", 1, geometry, &Sliding::stride);
  read_setting(args, "padding", 0, geometry, &Sliding::padding);
  if (has_dilation) read_setting(args, "dilation", 1, geometry, &Sliding::dilation);

  const kernels::Pool pool{x, geometry, args.flag("ceil_mode")};
  for (int dim = 2; dim < x.rank(); ++dim) {
    const Sliding& sliding = geometry[dim - 2];
    if (sliding.padding > sliding.taps / 2)
      refuse("padding holds {}, which is more than half of the kernel_size {}", sliding.padding, sliding.taps);
    require_window_fits(pool.count_windows(dim) > 0, x, dim, sliding);
  }
  return pool;
}

TILERY_INLINE std::vector<Tensor> trace_max_pool(const Arguments& args) {
  return {checked_pool(args, /*has_dilation=*/true).greatest()};
}

TILERY_INLINE std::vector<Tensor> trace_avg_pool(const Arguments& args) {
  const kernels::Pool pool = checked_pool(args, /*has_dilation=*/false);
  const Tensor means = pool.average(args.flag("count_include_pad"));
  return {pool.x.dtype() == f32 ? means : cast(means, pool.x.dtype())};
}

}  // namespace tilery::detail

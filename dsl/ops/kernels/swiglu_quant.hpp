#pragma once

#include "../moe.hpp"
#include "common.hpp"

namespace tilery::detail::kernels {

/// `activation_scale` is a column. The other scales have a row for each group, of which these rows use `group`.
inline void swiglu_quant(const Tensor& x, const DequantSwigluQuantOptions& options, const Int& group, const Slice& rows,
                         const Quantized& result) {
  const auto dequantised = [&](const Slice& columns) {
    const Tensor sums = widened(plus(x(rows, columns), part(options.bias, columns)));
    return times(times(sums, part(part(options.weight_scale, group), columns)), part(options.activation_scale, rows));
  };
  const Int width = x.valid_shape(1) / 2;
  const Tensor left = dequantised({0, width}), right = dequantised({width, 2 * width});
  const Tensor gated = options.activate_left ? silu(left) * right : silu(right) * left;

  if (options.quant_mode == 0) {
    const Tensor scaled = options.quant_scale ? gated / (*options.quant_scale)(group) : gated;
    result.out(rows) = quantize(plus(scaled, part(options.quant_offset, group)));
    result.scale(rows) = 0;
  } else {
    const Tensor smoothed = times(gated, part(options.quant_scale, group));
    const Tensor scale = amax(abs(smoothed), {.dim = -1, .keepdim = true}) / 127;
    result.out(rows) = quantize(smoothed / scale);
    result.scale(rows) = squeeze(scale, -1);
  }
}

inline Quantized dequant_swiglu_quant(const Tensor& x, const DequantSwigluQuantOptions& options,
                                      const std::optional<Groups>& groups) {
  const Int tokens = x.valid_shape(0);
  const Quantized result{empty({tokens, x.valid_shape(1) / 2}, i8), empty({tokens}, f32)};
  if (!groups) {
    swiglu_quant(x, options, 0, {0, tokens}, result);
    return result;
  }
  for (Int group : loop(groups->count(), {.name = "groups", .parallel = true})) {
    swiglu_quant(x, options, group, groups->rows(group), result);
  }
  return result;
}

}  // namespace tilery::detail::kernels

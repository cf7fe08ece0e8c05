#pragma once

#include <cstdint>

#include "common.hpp"

namespace tilery::detail::kernels {

/// `(x @ ((weight + weight_offset) * weight_scale) + bias) * sum_scale`, without the parts that are absent.
struct Layer {
  Tensor weight;
  OptionalTensor weight_offset, weight_scale, bias, sum_scale;

  [[nodiscard]] Layer expert(const Int& e) const {
    return {weight(e), part(weight_offset, e), part(weight_scale, e), part(bias, e), part(sum_scale, e)};
  }
  [[nodiscard]] Layer columns(const Slice& s) const {
    return {weight(all, s), part(weight_offset, s), part(weight_scale, s), part(bias, s), part(sum_scale, s)};
  }
  [[nodiscard]] Layer rows(const Slice& s) const { return {weight(s), weight_offset, weight_scale, bias, sum_scale}; }

  [[nodiscard]] Tensor multiply(const Tensor& x) const {
    const Tensor w = weight_scale ? plus(cast(weight, f32), weight_offset) * *weight_scale : weight;
    return matmul(x, w, {.out_dtype = x.dtype() == i8 ? i32 : f32});
  }
  [[nodiscard]] Tensor operator()(const Tensor& x) const { return times(plus(multiply(x), bias), sum_scale); }
};

enum class Activation : std::uint8_t { relu, silu, gelu, fastgelu };

struct Ffn {
  Layer up, down;
  Activation activation;
  bool is_gated;  ///< One half of `up` is activated, and the other multiplies it.
  bool activates_left;
  OptionalTensor scale, offset;  ///< If there is a scale, the hidden values are quantised.
  bool rounds_to_f16;

  [[nodiscard]] Ffn expert(const Int& e) const {
    return {up.expert(e),   down.expert(e), activation,      is_gated,
            activates_left, part(scale, e), part(offset, e), rounds_to_f16};
  }

  [[nodiscard]] Tensor rounded(const Tensor& x) const { return rounds_to_f16 ? cast(cast(x, f16), f32) : x; }

  [[nodiscard]] Tensor activate(const Tensor& h) const {
    if (activation == Activation::relu) return relu(h);
    if (activation == Activation::silu) return silu(h);
    if (activation == Activation::gelu) return gelu(h);
    return h * rounded(sigmoid(rounded(1.702 * h)));
  }

  /// Some of the hidden units for the rows `x`, as the second layer takes them.
  [[nodiscard]] Tensor hidden(const Tensor& x, const Slice& units) const {
    const Int width = down.weight.valid_shape(0);
    const auto half = [&](bool is_left) {
      return rounded(up.columns(is_left ? Slice{0, width} : Slice{width, 2 * width}).columns(units)(x));
    };
    Tensor h = rounded(activate(half(activates_left || !is_gated)));
    if (is_gated) h = rounded(h * half(!activates_left));
    if (!scale) return h;
    h = rounded(h * rounded((*scale)(units)));
    return quantize(offset ? rounded(h + rounded(*offset)) : h);
  }
};

/// The hidden values exist one tile at a time, and go from the first product to the second through the cache.
inline void dense_ffn(const Tensor& x, const Ffn& ffn, const Tensor& out) {
  constexpr int tile_rows = 144, tile_units = 512;
  for (Slice rows :
       tiles(x.valid_shape(0), even_tile(x.valid_shape(0), tile_rows), {.name = "rows", .parallel = true})) {
    Tensor sums = plus(full(out(rows).valid_shape(), 0, {.dtype = x.dtype() == i8 ? i32 : f32}), ffn.down.bias);
    for (Slice units : tiles(ffn.down.weight.valid_shape(0), tile_units, {.name = "hidden"})) {
      sums += ffn.down.rows(units).multiply(ffn.hidden(x(rows), units));
    }
    out(rows) = times(sums, ffn.down.sum_scale);
  }
}

inline void expert_ffn(const Tensor& x, const Ffn& ffn, const Groups& experts, const Tensor& out) {
  for (Int e : loop(experts.count(), {.name = "experts", .parallel = true})) {
    const Slice rows = experts.rows(e);
    dense_ffn(x(rows), ffn.expert(e), out(rows));
  }
}

}  // namespace tilery::detail::kernels

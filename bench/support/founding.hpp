#pragma once

#include <tilery/tilery.hpp>

namespace tilery::bench {

/// The kernel of examples/founding.cpp: a[256, B, S] times b[B, S, 64], one product for each 5 x 5 tile of B x S.
inline Kernel founding_kernel() {
  const auto body = [](const Tensor& a, const Tensor& b, const Tensor& out) {
    const Int batch = b.shape(0), seq = b.shape(1);
    for (const Int i : loop(ceil_div(batch, 5), {.name = "batch", .unroll = {1}})) {
      for (const Int j : loop(ceil_div(seq, 5), {.name = "seq"})) {
        set_cube_tile_shapes({32, 32}, {64, 64}, {64, 64});
        set_vec_tile_shapes({32, 32, 32});
        const Slice bs{i * 5, (i + 1) * 5}, ss{j * 5, (j + 1) * 5};
        const Int k = min(5, batch - i * 5) * min(5, seq - j * 5);
        const Tensor lhs = reshape(a(all, bs, ss), {256, 25}, {.valid_shape = {256, k}});
        const Tensor rhs = reshape(b(bs, ss, all), {25, 64}, {.valid_shape = {k, 64}});
        out(i, j) = matmul(lhs, rhs, {.out_dtype = b.dtype()});
      }
    }
  };
  return jit("reshape_matmul", body,
             {input("a", {Static, Dynamic, Dynamic}), input("b", {Dynamic, Dynamic, Static}),
              output("out", {Dynamic, Dynamic, Static, Static})});
}

}  // namespace tilery::bench

// A tiled matmul whose bias, activation and residual are applied before the product leaves the cache.

#include <cmath>
#include <cstdio>
#include <tilery/tilery.hpp>

namespace tl = tilery;

constexpr int m = 77, k = 96, n = 200;

void dense_layer(tl::Tensor x, tl::Tensor w, tl::Tensor bias, tl::Tensor skip, tl::Tensor out) {
  for (tl::Slice rows : tl::tiles(x.shape(0), 48)) {
    for (tl::Slice columns : tl::tiles(w.shape(1), 128)) {
      const tl::Tensor product = tl::matmul(x(rows), w(tl::all, columns));
      out(rows, columns) = tl::silu(product + bias(columns)) + skip(rows, columns);
    }
  }
}

tl::Array reference(const float* x, const float* w, const float* bias, const float* skip) {
  tl::Array out = tl::Array::zeros({m, n});
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      double sum = bias[j];
      for (int p = 0; p < k; ++p) sum += double{x[i * k + p]} * w[p * n + j];
      out.data<float>()[i * n + j] = static_cast<float>(sum / (1 + std::exp(-sum)) + skip[i * n + j]);
    }
  }
  return out;
}

int main() {
  // A constant is packed for the micro-kernel at its first use, and the packed copy lives as long as its array.
  tl::Kernel kernel = tl::jit("dense_layer", dense_layer,
                              {tl::input("x", {"m", k}), tl::constant("w", {k, n}), tl::constant("bias", {n}),
                               tl::input("skip", {"m", n}), tl::output("out", {"m", n})});
  const tl::Array x = tl::Array::random({m, k}, tl::f32, {.seed = 1});
  const tl::Array w = tl::Array::random({k, n}, tl::f32, {.seed = 2});
  const tl::Array bias = tl::Array::random({n}, tl::f32, {.seed = 3});
  const tl::Array skip = tl::Array::random({m, n}, tl::f32, {.seed = 4});
  const tl::Array out = tl::Array::zeros({m, n});

  const tl::Array golden = reference(x.data<float>(), w.data<float>(), bias.data<float>(), skip.data<float>());
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, std::nullopt, std::nullopt, golden},
                                {.rtol = 1e-5, .atol = 1e-5});
  kernel(x, w, bias, skip, out);
  std::printf("%s\ndense_layer matches its reference\n", kernel.explain(x, w, bias, skip, out).c_str());
}

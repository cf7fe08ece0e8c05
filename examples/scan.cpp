// Mamba's selective scan. Blocks of channels are independent, and each carries a small state through time. The compiler
// runs several blocks at once and makes one step of the loop over time, so the size of a block hardly matters.

#include <cmath>
#include <cstdio>
#include <tilery/tilery.hpp>
#include <vector>

namespace tl = tilery;

constexpr int steps = 200, channels = 150, states = 16, block = 8;

// x, delta and y are [steps, channels]; a is [channels, states]; b and c are [steps, states].
void selective_scan(tl::Tensor x, tl::Tensor delta, tl::Tensor a, tl::Tensor b, tl::Tensor c, tl::Tensor y) {
  for (tl::Slice part : tl::tiles(x.shape(1), block)) {
    tl::Tensor state = tl::full(a(part).valid_shape(), 0);
    for (tl::Int t : tl::loop(x.shape(0))) {
      const tl::Tensor dt = tl::unsqueeze(delta(t, part), 1);
      state = tl::exp(dt * a(part)) * state + dt * tl::unsqueeze(x(t, part), 1) * b(t);
      y(t, part) = tl::sum(state * c(t), {.dim = 1});
    }
  }
}

tl::Array reference(const float* x, const float* delta, const float* a, const float* b, const float* c) {
  tl::Array y = tl::Array::zeros({steps, channels});
  std::vector<double> state(std::size_t{channels} * states);
  for (int t = 0; t < steps; ++t) {
    for (int d = 0; d < channels; ++d) {
      const double dt = delta[t * channels + d];
      double total = 0;
      for (int n = 0; n < states; ++n) {
        double& h = state[d * states + n];
        h = std::exp(dt * a[d * states + n]) * h + dt * x[t * channels + d] * b[t * states + n];
        total += h * c[t * states + n];
      }
      y.data<float>()[t * channels + d] = static_cast<float>(total);
    }
  }
  return y;
}

int main() {
  const tl::Array x = tl::Array::random({steps, channels}, tl::f32, {.seed = 1});
  const tl::Array delta = tl::Array::random({steps, channels}, tl::f32, {.seed = 2, .low = 0.01, .high = 0.2});
  const tl::Array a = tl::Array::random({channels, states}, tl::f32, {.seed = 3, .low = -4, .high = -0.5});
  const tl::Array b = tl::Array::random({steps, states}, tl::f32, {.seed = 4});
  const tl::Array c = tl::Array::random({steps, states}, tl::f32, {.seed = 5});
  const tl::Array y = tl::Array::zeros({steps, channels});
  const tl::Array golden =
      reference(x.data<float>(), delta.data<float>(), a.data<float>(), b.data<float>(), c.data<float>());

  tl::Kernel kernel = tl::jit("scan", selective_scan);
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, std::nullopt, std::nullopt, std::nullopt, golden},
                                {.rtol = 1e-5, .atol = 1e-5});
  kernel(x, delta, a, b, c, y);
  std::printf("%s\nthe scan matches its reference\n", kernel.explain(x, delta, a, b, c, y).c_str());
}

// Causal attention by hand. The scores are never held whole: a running softmax is carried from one tile of keys to
// the next. The op `tl::attention` does this and more.

#include <cmath>
#include <cstdio>
#include <tilery/tilery.hpp>

#include "attention_reference.hpp"

namespace tl = tilery;

constexpr int heads = 3, tokens = 150, width = 32;

void flash_attention(tl::Tensor q, tl::Tensor k, tl::Tensor v, tl::Tensor out) {
  for (tl::Int head : tl::loop(q.shape(0))) {
    for (tl::Slice rows : tl::tiles(q.shape(1), 48)) {
      const tl::Int count = rows.stop - rows.start;
      const tl::Tensor positions = tl::unsqueeze(tl::arange(count) + rows.start, 1);

      // The loop below assigns to these three, so they are carried.
      tl::Tensor peak = tl::full({count, 1}, -INFINITY);
      tl::Tensor total = tl::full({count, 1}, 0);
      tl::Tensor sums = tl::full({count, width}, 0);

      // Every query sees key 0, so the peak is finite from the first tile on.
      for (tl::Slice keys : tl::tiles(rows.stop, 64)) {
        tl::Tensor scores =
            tl::matmul(q(head, rows), k(head, keys), {.transpose_b = true, .alpha = 1 / std::sqrt(width)});
        scores = tl::where(tl::arange(keys.stop - keys.start) + keys.start <= positions, scores, -INFINITY);

        const tl::Tensor new_peak = tl::maximum(peak, tl::amax(scores, {.dim = -1, .keepdim = true}));
        const tl::Tensor weights = tl::exp(scores - new_peak);
        const tl::Tensor decay = tl::exp(peak - new_peak);
        total = total * decay + tl::sum(weights, {.dim = -1, .keepdim = true});
        sums = sums * decay + tl::matmul(weights, v(head, keys));
        peak = new_peak;
      }
      out(head, rows) = sums / total;
    }
  }
}

tl::Array reference(const float* q, const float* k, const float* v) {
  tl::Array out = tl::Array::zeros({heads, tokens, width});
  for (int row = 0; row < heads * tokens; ++row) {
    const int head_start = row / tokens * tokens;
    const auto key = [&](int token) { return &k[(head_start + token) * width]; };
    const auto value = [&](int token) { return &v[(head_start + token) * width]; };
    attend(&q[row * width], key, value, row % tokens + 1, width, &out.data<float>()[row * width]);
  }
  return out;
}

int main() {
  const std::vector<tl::Dim> dims = {"heads", "tokens", width};
  tl::Kernel kernel =
      tl::jit("flash_attention", flash_attention,
              {tl::input("q", dims), tl::input("k", dims), tl::input("v", dims), tl::output("out", dims)});
  const tl::Array q = tl::Array::random({heads, tokens, width}, tl::f32, {.seed = 1, .low = -8, .high = 8});
  const tl::Array k = tl::Array::random(q.shape(), tl::f32, {.seed = 2});
  const tl::Array v = tl::Array::random(q.shape(), tl::f32, {.seed = 3});

  const tl::Array golden = reference(q.data<float>(), k.data<float>(), v.data<float>());
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, std::nullopt, golden}, {.rtol = 1e-5, .atol = 1e-5});
  kernel(q, k, v, tl::Array::zeros(q.shape()));
  std::puts("flash_attention matches its reference");
}

// A mixture-of-experts layer in int8: route each token to its two best experts, sort the tokens by expert, run each
// expert on its own rows, and mix the results. How many rows an expert gets is known only at run time.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <tilery/tilery.hpp>

namespace tl = tilery;

constexpr int tokens = 29, width = 64, hidden = 96, experts = 6, chosen = 2;
// Powers of two scale without rounding, so the reference quantises to the very same integers.
constexpr float hidden_scale = 1.0f / 1024, output_scale = 1.0f / 4096;

tl::Tensor expert(const tl::Tensor& x, const tl::Tensor& up, const tl::Tensor& down) {
  const tl::Tensor activations = tl::relu(tl::matmul(x, up)) * hidden_scale;  // The product is exact, in i32.
  return tl::matmul(tl::cast(activations, tl::i8, {.rounding = "nearest_even"}), down) * output_scale;
}

tl::Tensor moe_layer(tl::Tensor x, tl::Tensor logits, tl::Tensor up, tl::Tensor down) {
  const tl::Int slots = x.shape(0) * chosen;
  const tl::Sorted best = tl::topk(logits, chosen);
  const tl::Sorted by_expert = tl::sort(tl::reshape(best.indices, {slots}));
  const tl::Tensor counts = tl::sum(tl::one_hot(by_expert.values, experts), {.dim = 0});
  const tl::Tensor ends = tl::cumsum(counts);
  const tl::Tensor inputs = tl::index_select(x, 0, tl::floor_divide(by_expert.indices, chosen));

  // The compiler cannot see that ranges read from data are apart, so `.parallel` asserts it. Checked mode verifies it.
  const tl::Tensor outputs = tl::empty({slots, width}, tl::f32);
  for (tl::Int e : tl::loop(experts, {.name = "experts", .parallel = true})) {
    const tl::Slice rows{ends(e).item() - counts(e).item(), ends(e).item()};
    outputs(rows) = expert(inputs(rows), up(e), down(e));
  }

  const tl::Tensor by_token = tl::index_select(outputs, 0, tl::sort(by_expert.indices).indices);
  const tl::Tensor gates = tl::unsqueeze(tl::softmax(best.values), -1);
  return tl::sum(tl::reshape(by_token, {x.shape(0), chosen, width}) * gates, {.dim = 1});
}

void add_expert(const std::int8_t* x, const std::int8_t* up, const std::int8_t* down, double gate, double* y) {
  for (int h = 0; h < hidden; ++h) {
    int sum = 0;
    for (int i = 0; i < width; ++i) sum += x[i] * up[i * hidden + h];
    const double activation = std::clamp(std::nearbyint(sum * double{hidden_scale}), 0.0, 127.0);
    for (int j = 0; j < width; ++j) y[j] += gate * activation * down[h * width + j] * output_scale;
  }
}

tl::Array reference(const std::int8_t* x, const float* logits, const std::int8_t* up, const std::int8_t* down) {
  tl::Array out = tl::Array::zeros({tokens, width});
  for (int token = 0; token < tokens; ++token, x += width, logits += experts) {
    std::array<int, experts> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) { return logits[a] > logits[b]; });
    double total = 0, y[width] = {};
    for (int rank = 0; rank < chosen; ++rank) total += std::exp(logits[order[rank]]);
    for (int rank = 0; rank < chosen; ++rank) {
      const int e = order[rank];
      add_expert(x, &up[e * width * hidden], &down[e * hidden * width], std::exp(logits[e]) / total, y);
    }
    std::ranges::copy(y, &out.data<float>()[token * width]);
  }
  return out;
}

int main() {
  tl::Kernel kernel =
      tl::jit("int8_moe", moe_layer,
              {tl::input("x", {"tokens", width}), tl::input("logits", {"tokens", experts}),
               tl::constant("up", {experts, width, hidden}), tl::constant("down", {experts, hidden, width})});
  const tl::Array x = tl::Array::random({tokens, width}, tl::i8, {.seed = 1, .low = -128, .high = 128});
  const tl::Array logits = tl::Array::random({tokens, experts}, tl::f32, {.seed = 2});
  const tl::Array up = tl::Array::random({experts, width, hidden}, tl::i8, {.seed = 3, .low = -128, .high = 128});
  const tl::Array down = tl::Array::random({experts, hidden, width}, tl::i8, {.seed = 4, .low = -128, .high = 128});

  std::vector<std::optional<tl::Array>> goldens(5);
  goldens.back() =
      reference(x.data<std::int8_t>(), logits.data<float>(), up.data<std::int8_t>(), down.data<std::int8_t>());
  kernel.set_verify_golden_data(goldens, {.rtol = 1e-5, .atol = 1e-5});
  kernel(x, logits, up, down);
  std::puts("int8_moe matches its reference");
}

// The founding kernel: pypto's valid-shape reshape and matmul.
// a[256, B, S] times b[B, S, 64], with one product for each 5 x 5 tile of B x S.
#include <chrono>
#include <cstdio>
#include <tilery/tilery.hpp>

namespace tl = tilery;

namespace {

void reshape_matmul(tl::Tensor a, tl::Tensor b, tl::Tensor out) {
  const tl::Int batch = b.shape(0), seq = b.shape(1);
  for (tl::Int i : tl::loop(tl::ceil_div(batch, 5), {.name = "batch", .unroll = {1}})) {
    for (tl::Int j : tl::loop(tl::ceil_div(seq, 5), {.name = "seq"})) {
      tl::set_cube_tile_shapes({32, 32}, {64, 64}, {64, 64});
      tl::set_vec_tile_shapes({32, 32, 32});
      const tl::Slice bs{i * 5, (i + 1) * 5}, ss{j * 5, (j + 1) * 5};
      const tl::Int k = tl::min(5, batch - i * 5) * tl::min(5, seq - j * 5);
      tl::Tensor lhs = tl::reshape(a(tl::all, bs, ss), {256, 25}, {.valid_shape = {256, k}});
      tl::Tensor rhs = tl::reshape(b(bs, ss, tl::all), {25, 64}, {.valid_shape = {k, 64}});
      out(i, j) = tl::matmul(lhs, rhs, {.out_dtype = b.dtype()});
    }
  }
}

/// The same sums in plain C++.
tl::Array golden_of(const tl::Array& a, const tl::Array& b) {
  const std::int64_t batch = b.shape()[0], seq = b.shape()[1], seq_tiles = (seq + 4) / 5;
  tl::Array golden = tl::Array::zeros({(batch + 4) / 5, seq_tiles, 256, 64}, tl::f32);
  for (std::int64_t k = 0; k < batch * seq; ++k) {
    float* tile = golden.data<float>() + (k / seq / 5 * seq_tiles + k % seq / 5) * 256 * 64;
    for (std::int64_t row = 0; row < 256; ++row) {
      const float factor = a.data<float>()[row * batch * seq + k];
      for (std::int64_t column = 0; column < 64; ++column)
        tile[row * 64 + column] += factor * b.data<float>()[k * 64 + column];
    }
  }
  return golden;
}

template <class Action>
double milliseconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void check(tl::Kernel& kernel, std::int64_t batch, std::int64_t seq) {
  const tl::Array a = tl::Array::random({256, batch, seq}, tl::f32, {.seed = 1});
  const tl::Array b = tl::Array::random({batch, seq, 64}, tl::f32, {.seed = 2});
  const tl::Array golden = golden_of(a, b), out = tl::Array::zeros(golden.shape(), tl::f32);
  if (kernel.compile_count() == 0) {
    const double time = milliseconds_of([&] { kernel.compile(a, b, out); });
    std::printf("back end: %s\ncompile time: %.2f ms\n", tl::backend_name().c_str(), time);
  }
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, golden}, {.rtol = 1e-3, .atol = 1e-3});
  kernel(a, b, out);  // Throws with a report if `out` differs from the golden.
  kernel.set_verify_golden_data({});
  const double time = milliseconds_of([&] { kernel(a, b, out); });
  std::printf("B = %d, S = %d: run time %.3f ms, matches the golden\n", static_cast<int>(batch), static_cast<int>(seq),
              time);
}

}  // namespace

int main() try {
  tl::Kernel kernel = tl::jit(
      "reshape_matmul", reshape_matmul,
      {tl::input("a", {tl::Static, tl::Dynamic, tl::Dynamic}), tl::input("b", {tl::Dynamic, tl::Dynamic, tl::Static}),
       tl::output("out", {tl::Dynamic, tl::Dynamic, tl::Static, tl::Static})});
  check(kernel, 3, 5);
  check(kernel, 13, 17);  // Tails in both dims, from the same compilation.
  std::printf("verdict: PASS, with %d compilation\n", kernel.compile_count());
} catch (const tl::Error& error) {
  std::printf("verdict: FAIL\n%s\n", error.what());
  return 1;
}

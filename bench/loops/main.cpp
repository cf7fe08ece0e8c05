// Loops with small bodies, against whole-tensor ops and against code written by hand.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "bench/loops/peers.hpp"
#include "bench/support/suite.hpp"

namespace tilery::bench {
namespace {

using detail::message;

void norm_whole(const Tensor& x, const Tensor& w, const Tensor& b, Tensor y) {
  y(all) = layer_norm(x, {.weight = w, .bias = b});
}

void norm_by_rows(const Tensor& x, const Tensor& w, const Tensor& b, Tensor y) {
  for (const Int row : loop(x.shape(0))) y(row) = layer_norm(x(row), {.weight = w, .bias = b});
}

/// Three passes over blocks of a row, as one writes it in Triton.
auto norm_in_blocks(std::int64_t block) {
  return [block](const Tensor& x, const Tensor& w, const Tensor& b, Tensor y) {
    const Int n = x.shape(1);
    const auto padded = [&](const Tensor& part) { return pad(part, {0, block - part.valid_shape(0)}); };
    for (const Int row : loop(x.shape(0))) {
      Tensor sums = full({block}, 0), squares = full({block}, 0);
      for (const Slice part : tiles(n, block)) sums += padded(x(row, part));
      const Tensor mean = sum(sums) / n;
      for (const Slice part : tiles(n, block)) {
        const Tensor centred = padded(x(row, part) - mean);
        squares += centred * centred;
      }
      const Tensor scale = rsqrt(sum(squares) / n + 1e-5);
      for (const Slice part : tiles(n, block)) y(row, part) = (x(row, part) - mean) * scale * w(part) + b(part);
    }
  };
}

void moving_average(const Tensor& x, Tensor y) {
  Tensor state = full({state_size}, 0);
  for (const Int t : loop(x.shape(0))) y(t) = state = state * 0.9 + x(t);
}

auto scan_in_blocks(std::int64_t block) {
  return [block](const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b, const Tensor& c, Tensor y) {
    for (const Slice part : tiles(x.shape(1), block)) {
      Tensor state = full(a(part).valid_shape(), 0);
      for (const Int t : loop(x.shape(0))) {
        const Tensor dt = unsqueeze(delta(t, part), 1);
        state = exp(dt * a(part)) * state + dt * unsqueeze(x(t, part), 1) * b(t);
        y(t, part) = sum(state * c(t), {.dim = 1});
      }
    }
  };
}

template <class Function, class... Arrays>
Contender calling(const std::string& name, const Function& function, const Arrays&... arrays) {
  return {name, [kernel = jit(name, function), arrays...] { kernel(arrays...); }};
}

/// Races two contenders that both fill `y`. The first should take at most `limit` times as long.
void race(Suite& suite, Row row, const Array& y, const Contender& ours, const Contender& peer, double limit) {
  if (!suite.wants(row.group, row.name)) return;
  const auto result_of = [&](const Contender& contender) {
    std::fill_n(y.data<float>(), y.size(), NAN);
    contender.run();
    return std::vector(y.data<float>(), y.data<float>() + y.size());
  };
  const auto is_near = [](float a, float b) { return std::abs(a - b) <= 1e-4F; };
  if (!std::ranges::equal(result_of(ours), result_of(peer), is_near)) {
    throw Error("{}: {} and {} give different results", row.name, ours.name, peer.name);
  }
  row.goals = {{peer.name, 1 / limit}};
  suite.measure(row, {ours, peer});
}

void measure_rows(Suite& suite, int cores) {
  for (const auto& [rows, columns, block] : {std::array{4096, 128, 128}, {4096, 128, 64}, {1024, 1000, 256}}) {
    const Array x = Array::random({rows, columns}), y = Array::zeros({rows, columns});
    const Array w = Array::random({columns}, f32, {.seed = 1}), b = Array::random({columns}, f32, {.seed = 2});
    const Contender whole = calling("whole", norm_whole, x, w, b, y);
    const std::string name = message("layer norm of {}x{}", rows, columns);
    if (block != 64)
      race(suite, {"rows", name + " by rows", cores}, y, calling("loop", norm_by_rows, x, w, b, y), whole, 1.25);
    race(suite, {"rows", message("{} in blocks of {}", name, block), cores}, y,
         calling("loop", norm_in_blocks(block), x, w, b, y), whole, 2);
  }
  const Array x = Array::random({16384, 16}), y = Array::zeros({16384, 16});
  const auto by_rows = [](const Tensor& from, Tensor to) {
    for (const Int row : loop(from.shape(0))) to(row) = from(row) * 2;
  };
  const auto whole = [](const Tensor& from, Tensor to) { to(all) = from * 2; };
  race(suite, {"rows", "doubling 16384 rows of 16", cores}, y, calling("loop", by_rows, x, y),
       calling("whole", whole, x, y), 1.25);
}

void measure_moving_average(Suite& suite) {
  constexpr std::int64_t steps = 4096;
  const Array x = Array::random({steps, state_size}), y = Array::zeros({steps, state_size});
  race(suite, {"recurrences", "moving average of 16 floats, 4096 steps"}, y, calling("loop", moving_average, x, y),
       {"C++", [&] { moving_average_in_cpp(x.data<float>(), y.data<float>(), steps); }}, 2);
}

void measure_scan(Suite& suite, int cores) {
  constexpr std::int64_t steps = 2048, channels = 1536;
  if (scan_in_intrinsics == nullptr) return;
  const Array x = Array::random({steps, channels}), y = Array::zeros({steps, channels});
  const Array delta = Array::random({steps, channels}, f32, {.seed = 1, .low = 0.01, .high = 0.2});
  const Array a = Array::random({channels, state_size}, f32, {.seed = 2, .low = -4, .high = -0.5});
  const Array b = Array::random({steps, state_size}, f32, {.seed = 3});
  const Array c = Array::random({steps, state_size}, f32, {.seed = 4});
  const ScanArrays arrays{x.data<float>(), delta.data<float>(), a.data<float>(), b.data<float>(),
                          c.data<float>(), y.data<float>(),     steps,           channels};
  for (const int block : {8, 64, 768}) {
    race(suite, {"recurrences", message("selective scan, 2048x1536x16, in blocks of {}", block), cores}, y,
         calling("loop", scan_in_blocks(block), x, delta, a, b, c, y),
         {"intrinsics", [&] { scan_in_intrinsics(arrays, cores); }}, 1.5);
  }
}

}  // namespace
}  // namespace tilery::bench

int main(int argc, char** argv) {
  using namespace tilery::bench;
  return Suite::run("loops", argc, argv, [](Suite& suite) {
    for (const int cores : suite.core_counts()) measure_rows(suite, cores);
    measure_moving_average(suite);
    for (const int cores : suite.core_counts()) measure_scan(suite, cores);
  });
}

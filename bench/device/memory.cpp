#include <unistd.h>

#include <fstream>
#include <random>
#include <tilery/tilery.hpp>

#include "bench/device/groups.hpp"

namespace tilery::bench {
namespace {

double resident_mib() {
  double mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// The first tenth of the launches fills the caches and pools.
void measure_growth(Suite& suite, const std::string& name, int launches, const std::function<void(int)>& launch) {
  if (!suite.wants("memory", name)) return;
  for (int index = 0; index < launches / 10; ++index) launch(index);
  const double before = resident_mib();
  for (int index = launches / 10; index < launches; ++index) launch(index);
  suite.add_figure({"memory", name, Device().cores(), resident_mib() - before, "MiB more", std::nullopt, 8});
}

}  // namespace

void measure_memory(Suite& suite) {
  const auto layer = [](const Tensor& x, const Tensor& w) { return softmax(matmul(x, w * 2), {.dim = 0}); };
  const Kernel dynamic = jit("layer", layer, {input("x", {Dynamic, 8}), constant("w", {8, 16})});
  const Kernel fixed = jit("layer", layer, {input("x", {Static, 8}), constant("w", {8, 16})});
  const Array w = Array::random({8, 16});
  std::minstd_rand random(1);
  const auto rows = [&](int index) {
    return static_cast<std::int64_t>(1 + random() % (index % 256 == 0 ? 20'000 : 40));
  };
  Stream stream;
  measure_growth(suite, "a million launches with changing shapes", 1'000'000, [&](int index) {
    dynamic(Array::zeros({rows(index), 8}), w);
  });
  measure_growth(suite, "a million launches on a stream", 1'000'000, [&](int index) {
    dynamic.launch(stream, Array::zeros({rows(index), 8}), w);
  });
  stream.synchronize();
  measure_growth(suite, "5000 shapes that each compile", 5'000, [&](int index) {
    fixed(Array::zeros({1 + index, 8}), w);
  });
}

}  // namespace tilery::bench

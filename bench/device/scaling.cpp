#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <tilery/tilery.hpp>

#include "bench/device/groups.hpp"
#include "bench/support/limits.hpp"

namespace tilery::bench {
namespace {

struct Load {
  std::string name;
  Kernel kernel;
  std::vector<std::vector<std::int64_t>> shapes;
  double two_core_goal;
};

std::vector<Tensor> small_products(const Tensor& a, const Tensor& b) {
  const SuperKernel scope("products");
  std::vector<Tensor> products;
  products.reserve(64);
  for (int index = 0; index < 64; ++index) products.push_back(matmul(a(index), b(index)));
  return products;
}

std::vector<Load> loads() {
  const auto product = [](const Tensor& x, const Tensor& w) { return matmul(x, w); };
  const auto layer = [](const Tensor& x, const Tensor& up, const Tensor& down) { return ffn(x, up, down, "gelu"); };
  const auto attend = [](const Tensor& q, const Tensor& k, const Tensor& v) { return attention(q, k, v); };
  const std::vector<Dim> matrix = {Static, Static};
  const std::vector<std::int64_t> heads = {1, 8, 512, 64};
  return {{"64 matmuls of 32x64x64 in a scope", jit("products", small_products), {{64, 32, 64}, {64, 64, 64}}, 1.6},
          {"matmul 1024x1024x1024",
           jit("product", product, {input("x", matrix), constant("w", matrix)}),
           {{1024, 1024}, {1024, 1024}},
           1.8},
          {"ffn 512x512x2048",
           jit("ffn", layer, {input("x", matrix), constant("up", matrix), constant("down", matrix)}),
           {{512, 512}, {512, 2048}, {2048, 512}},
           1.8},
          {"attention 8x512x64", jit("attention", attend), {heads, heads, heads}, 1.8}};
}

std::vector<Array> arguments_of(const Load& load) {
  std::vector<Array> args;
  for (const auto& shape : load.shapes) args.push_back(Array::random(shape, f32, {.seed = args.size()}));
  return args;
}

void measure_two_cores(Suite& suite, const Load& load) {
  const std::vector<Array> args = arguments_of(load);
  const auto run_on = [&](int cores, int launches = 1) {
    const ScopedOption option("cores", cores);
    for (int launch = 1; launch < launches; ++launch) load.kernel(args);
    return load.kernel(args).back();
  };
  const Array one = run_on(1), two = run_on(2);
  if (std::memcmp(one.raw_data(), two.raw_data(), one.size() * sizeof(float)) != 0) {
    throw Error("{} gives other results on two cores than on one", load.name);
  }
  // Short launches run in batches, so that changing the option does not count.
  const int batch = 1 + static_cast<int>(2e-3 / seconds_of([&] { run_on(1); }));
  const auto work = static_cast<double>(batch);
  suite.measure({"two_cores", load.name, 2, "call", {{"one core", load.two_core_goal}}},
                {{"two cores", [&] { run_on(2, batch); }, work}, {"one core", [&] { run_on(1, batch); }, work}});
}

/// Another process, which does `work` over and over while this lives.
class Neighbour {
 public:
  explicit Neighbour(const std::function<void()>& work) : process_(fork()) {
    if (process_ < 0) throw Error("cannot start a second process");
    if (process_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) work();
  }
  ~Neighbour() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;

 private:
  pid_t process_;
};

/// A mean, since a median would hide the launches in which a core was taken away.
double mean_seconds(const std::function<void()>& run) {
  double seconds = 0;
  int runs = 0;
  for (; seconds < 0.25; ++runs) seconds += seconds_of(run);
  return seconds / runs;
}

void measure_two_processes(Suite& suite, const Load& load) {
  const std::vector<Array> args = arguments_of(load);
  const auto run = [&] { load.kernel(args); };
  run();
  std::vector<double> slowdowns(3);
  for (double& slowdown : slowdowns) {
    const double alone = mean_seconds(run);
    const Neighbour neighbour(run);
    mean_seconds(run);  // Both get going, and both copy the pages that the fork shared.
    slowdown = mean_seconds(run) / alone;
  }
  suite.add_figure(
      {"two_processes", load.name, Device().cores(), spread_of(slowdowns).median, "x slower", std::nullopt, 2.5});
}

}  // namespace

void measure_scaling(Suite& suite) {
  const bool has_two = Device().cores() >= 2;
  if (auto two = fma_peak(2), one = fma_peak(1); has_two && two && one && suite.wants("two_cores", "FMA peak")) {
    two->name = "two cores";
    one->name = "one core";
    suite.measure({"two_cores", "FMA peak", 2, "FLOP"}, {*two, *one});
  }
  for (const Load& load : loads()) {
    if (has_two && suite.wants("two_cores", load.name)) measure_two_cores(suite, load);
  }
  for (const Load& load : loads()) {
    if (suite.wants("two_processes", load.name)) measure_two_processes(suite, load);
  }
}

}  // namespace tilery::bench

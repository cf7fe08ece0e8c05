#include <atomic>
#include <tilery/tilery.hpp>

#include "bench/device/groups.hpp"
#include "runtime/device/device_core.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace tilery::bench {
namespace {

void measure_tiny_kernel(Suite& suite, const std::string& name, const Kernel& kernel, bool returns) {
  if (!suite.wants("launch", name)) return;
  const Array a = Array::random({8}), b = Array::random({8}, f32, {.seed = 1}), out = Array::zeros({8});
  const Array sum = returns ? kernel(a, b)[0] : (kernel(a, b, out), out);
  if (sum.data<float>()[7] != a.data<float>()[7] + b.data<float>()[7]) throw Error("{} is wrong", name);
  const Race race({{"Tilery", [&] { returns ? kernel(a, b) : kernel(a, b, out); }}}, 0.2);
  suite.add_figure({"launch", name, Device().cores(), 1e6 * race.seconds("Tilery"), "us", std::nullopt, 1});
}

void measure_stream(Suite& suite, const std::string& name, const Kernel& kernel, int launches) {
  if (!suite.wants("launch", name)) return;
  const Array a = Array::random({8}), out = Array::zeros({8});
  Stream stream;
  const auto run = [&] {
    for (int launch = 0; launch < launches; ++launch) kernel.launch(stream, a, a, out);
    stream.synchronize();
  };
  suite.add_figure(
      {"launch", name, Device().cores(), 1e6 * Race({{"Tilery", run}}, 0.2).seconds("Tilery") / launches, "us"});
}

/// A launch does not wait for a core that comes too late to get a task, whereas an OpenMP region waits for all of its
/// threads. So that both do the same, each task here waits until every core has taken one.
void meet_on_all_cores(const Device& device, int cores) {
  const detail::Launch launch(device, cores);
  std::atomic<int> arrived = 0;
  launch.core().for_each(cores, [&](detail::Core&, std::int64_t) {
    for (++arrived; arrived < cores;) continue;
  });
}

void measure_empty_launch(Suite& suite, const std::string& name, const Device& device, const std::vector<Goal>& goals) {
  const int cores = device.cores();
  if (!suite.wants("launch", name)) return;
  std::vector<Contender> contenders = {{"Tilery", [&] { meet_on_all_cores(device, cores); }}};
#ifdef _OPENMP
  const auto empty_region = [=] {
#pragma omp parallel num_threads(cores)
    asm volatile("");  // Without it the compiler drops the region.
  };
  contenders.push_back({"OpenMP", empty_region});
#endif
  suite.measure({"launch", name, cores, "call", goals}, contenders);
}

#ifdef _OPENMP
void on_openmp(int threads, const std::function<void(int)>& work) {
#pragma omp parallel num_threads(threads)
  work(omp_get_thread_num());
}
#endif

/// One thread plays all cores in turn. The first steals every task and the others find none, so this shows how the
/// scheduler's work grows with the cores, though not what it costs them to pass cache lines around.
void measure_core_in_turn(Suite& suite, const std::string& name, int cores) {
  if (!suite.wants("launch", name)) return;
  const auto in_turn = [](int threads, const std::function<void(int)>& work) {
    for (int thread = 0; thread < threads; ++thread) work(thread);
  };
  const Device device(0, {.cores = cores, .pool = in_turn});
  const auto run = [&] { detail::Launch(device, 0).core().for_each(cores, [](detail::Core&, std::int64_t) {}); };
  suite.add_figure({"launch", name, cores, 1e9 * Race({{"Tilery", run}}, 0.2).seconds("Tilery") / cores, "ns"});
}

}  // namespace

void measure_launches(Suite& suite) {
  const auto add_into = [](const Tensor& a, const Tensor& b, const Tensor& out) { out(all) = a + b; };
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  const Signature dynamic = {input("a", {"n"}), input("b", {"n"}), output("out", {"n"})};
  measure_tiny_kernel(suite, "tiny kernel", jit("add", add_into), false);
  measure_tiny_kernel(suite, "tiny kernel, dynamic extent", jit("add", add_into, dynamic), false);
  measure_tiny_kernel(suite, "tiny kernel that returns", jit("add", add), true);
  measure_stream(suite, "tiny kernel on a stream, one of 1000", jit("add", add_into), 1000);
  measure_stream(suite, "tiny kernel on a stream, and synchronize", jit("add", add_into), 1);
  measure_empty_launch(suite, "empty, every core takes part", Device(0), {{"OpenMP", 1}});
#ifdef _OPENMP
  // With fewer threads than cores, the tasks would wait for ever.
  if (omp_get_dynamic() == 0 && omp_get_thread_limit() >= Device().cores()) {
    measure_empty_launch(suite, "empty, on OpenMP's threads", Device(0, {.pool = on_openmp}), {});
  }
#endif
  for (const int cores : {2, 8, 64, 1024}) {
    measure_core_in_turn(suite, detail::message("one core's part, of {} in turn", cores), cores);
  }
}

}  // namespace tilery::bench

#include <unistd.h>

#include <cstdio>
#include <tilery/tilery.hpp>

#include "bench/device/groups.hpp"
#include "bench/support/founding.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::bench {
namespace {

double first_call_ms_in_new_process() {
  FILE* child = popen(detail::message("/proc/{}/exe {}", getpid(), first_call_flag).c_str(), "r");
  if (child == nullptr) throw Error("cannot start a copy of this program");
  double ms = 0;
  const bool read = std::fread(&ms, sizeof ms, 1, child) == 1;
  if (pclose(child) != 0 || !read) throw Error("the process that compiles the founding kernel failed");
  return ms;
}

}  // namespace

int time_first_call() {
  detail::Launch(Device(), 0).core().for_each(Device().cores(), [](detail::Core&, std::int64_t) {});
  const Kernel kernel = founding_kernel();
  const Array a = Array::random({256, 3, 5}), b = Array::random({3, 5, 64}), out = Array::zeros({1, 1, 256, 64});
  const double first = seconds_of([&] { kernel(a, b, out); });
  const double ms = 1e3 * (first - seconds_of([&] { kernel(a, b, out); }));
  return std::fwrite(&ms, sizeof ms, 1, stdout) == 1 ? 0 : 1;
}

void measure_compilation(Suite& suite) {
  const std::string name = "the founding kernel";
  if (!suite.wants("compile", name)) return;
  std::vector<double> times(15);
  for (double& ms : times) ms = first_call_ms_in_new_process();
  suite.add_figure({"compile", name, Device().cores(), spread_of(times).median, "ms", std::nullopt, 2});
}

}  // namespace tilery::bench

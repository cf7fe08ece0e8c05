// The device's own speed: launches, compilation, scaling, super kernels, the profiler's cost and the gain from tuning.
#include <string_view>

#include "bench/device/groups.hpp"

int main(int argc, char** argv) {
  using namespace tilery::bench;
  if (argc == 2 && argv[1] == std::string_view(first_call_flag)) return time_first_call();
  return Suite::run("device", argc, argv, [](Suite& suite) {
    measure_launches(suite);
    measure_compilation(suite);
    measure_super_kernels(suite);
    measure_scaling(suite);
    measure_memory(suite);
    measure_profiler(suite);
    measure_checked_mode(suite);
    measure_tuning(suite);
  });
}

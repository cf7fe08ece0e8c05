#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/progress.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/profile/profiler.hpp"

namespace tilery::cli {

int profile(const ProfileRequest& request) {
  using namespace detail;
  if (request.steps < 1) throw Error("--steps is {}, but must be 1 or more", request.steps);
  Progress progress;
  progress.show("loading " + request.path);
  const Case loaded = load_case(request.path);

  Profiler profiler(request.folder, {.schedule = schedule(0, 1, request.steps, 1), .print_table = false});
  naming_errors(loaded.path, [&] {
    // The warm-up faults the pages in. It has its own kernel, so that the profile still shows a compilation.
    kernel_of(loaded)(loaded.arguments);
    const Kernel kernel = kernel_of(loaded);
    for (int step = 1; step <= request.steps; ++step) {
      progress.show(message("profiling step {} of {}", step, request.steps));
      profiler.step();
      kernel(loaded.arguments);
    }
  });
  progress.show("measuring the roofline");
  const ProfileSummary summary = profiler.stop();
  progress.clear();
  print(summary.table + printable("wrote profile.html, trace.json and summary.csv to " + request.folder) + "\n");
  return exit_success;
}

}  // namespace tilery::cli

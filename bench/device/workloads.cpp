#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <tilery/tilery.hpp>

#include "bench/device/groups.hpp"
#include "runtime/device/recording.hpp"
#include "runtime/kernel/case_kernel.hpp"

namespace tilery::bench {
namespace {

using detail::Case;

void for_each_workload(Suite& suite, const std::string& group, const std::string& only,
                       const std::function<void(const std::string& name, const Case&)>& measure) {
  const std::filesystem::path folder = TILERY_SHARED_DIR "/workloads";
  std::error_code absent;
  std::vector<std::filesystem::path> cases(std::filesystem::directory_iterator(folder, absent), {});
  if (absent && suite.wants(group, only)) std::printf("%s: skipped, as %s is absent\n", group.c_str(), folder.c_str());
  std::ranges::sort(cases);
  for (const std::filesystem::path& path : cases) {
    const std::string name = path.filename();
    if ((only.empty() || name == only) && suite.wants(group, name)) measure(name, detail::load_case(path));
  }
}

}  // namespace

void measure_super_kernels(Suite& suite) {
  for_each_workload(suite, "super_kernels", "super_kernel_moe", [&](const std::string& name, const Case& workload) {
    const Kernel with = kernel_of(workload);
    Kernel without = kernel_of(workload);
    without.set_option("super_kernels", false);
    for (const int cores : suite.core_counts()) {
      suite.measure({"super_kernels", name, cores, "call", {{"without", 1}}},
                    {{"with", [&] { with(workload.arguments); }}, {"without", [&] { without(workload.arguments); }}});
    }
  });
}

void measure_profiler(Suite& suite) {
  for_each_workload(suite, "profiler", "", [&](const std::string& name, const Case& workload) {
    const Kernel kernel = kernel_of(workload);
    kernel(workload.arguments);
    // Short launches run in batches, so that opening and closing the recording does not count.
    const int batch = 1 + static_cast<int>(2e-4 / seconds_of([&] { kernel(workload.arguments); }));
    const auto run = [&] {
      for (int launch = 0; launch < batch; ++launch) kernel(workload.arguments);
    };
    detail::Recording recording(std::int64_t{1} << 40);  // A timeline that is full would cost less.
    const auto run_recorded = [&] {
      recording.open();
      run();
      detail::Recording::close();
    };
    const auto launches = static_cast<double>(batch);
    suite.measure({"profiler", name, suite.core_counts().back(), "call", {{"off", 1 / 1.05}}},
                  {{"on", run_recorded, launches}, {"off", run, launches}});
  });
}

void measure_checked_mode(Suite& suite) {
  for_each_workload(suite, "checked", "", [&](const std::string& name, const Case& workload) {
    const Kernel kernel = kernel_of(workload);
    const auto run_checked = [&] {
      const ScopedOption mode("run_mode", "checked");
      kernel(workload.arguments);
    };
    suite.measure({"checked", name, suite.core_counts().back(), "call", {{"native", 1.0 / 20}}},
                  {{"checked", run_checked}, {"native", [&] { kernel(workload.arguments); }}});
  });
}

void measure_tuning(Suite& suite) {
  for_each_workload(suite, "tuning", "", [&](const std::string& name, const Case& workload) {
    const int cores = suite.core_counts().back();
    const ScopedOption on_cores("cores", cores), no_cache("tuning_cache", "");
    const Kernel untuned = kernel_of(workload), tuned = kernel_of(workload);
    const TuneResult result = autotune(tuned, workload.arguments, {.seconds = 4});
    suite.measure({"tuning", name, cores, "call", {{"tuned", 1 / 1.1}}, detail::message("{} tried", result.candidates)},
                  {{"untuned", [&] { untuned(workload.arguments); }}, {"tuned", [&] { tuned(workload.arguments); }}});
  });
}

}  // namespace tilery::bench

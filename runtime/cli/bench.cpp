#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>

#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/progress.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/kernel/inspection.hpp"
#include "runtime/options/settings.hpp"

namespace tilery::cli {
namespace {

using namespace detail;

constexpr std::size_t most_samples = 100'000;
/// Shorter launches are timed in batches, so that reading the clock does not count.
constexpr double shortest_sample_ms = 0.02;

struct Timings {
  double compile_ms = 0;
  double pack_ms = 0;
  double first_ms = 0;
  std::vector<double> launch_ms{};  ///< In rising order.
};

double milliseconds_of(const auto& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

Timings time_case(const Case& loaded, double budget_ms, Progress& progress) {
  const Kernel kernel = kernel_of(loaded);
  Timings timings;
  progress.show("compiling " + loaded.path);
  timings.compile_ms = milliseconds_of([&] { compile_without_packing(kernel, loaded.arguments); });
  timings.pack_ms = milliseconds_of([&] { kernel.compile(loaded.arguments); });
  progress.show("timing " + loaded.path);
  const auto launch = [&] { kernel(loaded.arguments); };
  timings.first_ms = milliseconds_of(launch);
  const double warm_ms = milliseconds_of(launch);
  const int batch = static_cast<int>(std::ceil(shortest_sample_ms / std::max(warm_ms, 1e-4)));
  const std::size_t fewest = warm_ms < 1000 ? 5 : 1;
  std::vector<double>& samples = timings.launch_ms;
  for (double spent = 0; samples.size() < fewest || (spent < budget_ms && samples.size() < most_samples);) {
    const double taken = milliseconds_of([&] {
      for (int i = 0; i < batch; ++i) launch();
    });
    samples.push_back(taken / batch);
    spent += taken;
  }
  std::sort(samples.begin(), samples.end());
  return timings;
}

// getrusage would not do: its peak starts as that of the process that started this one.
double peak_memory_mib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kib = 0; word == "VmHWM:" && status >> kib) return kib / 1024;
  }
  throw Error("cannot read the peak memory from /proc/self/status");
}

std::string backend_of(const Case& loaded) {
  OptionLayer options;
  for (const auto& [name, value] : loaded.options) options.set(name, value);
  return std::string(current_settings(options)->target->name());
}

std::string five_digits(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.5g", number);
  return digits;
}

}  // namespace

int bench(const BenchRequest& request) {
  if (!(request.seconds >= 0)) throw Error("--seconds is {}, but must be 0 or more", request.seconds);
  Progress progress;
  progress.show("loading " + request.path);
  const Case loaded = load_case(request.path);
  const Timings timings =
      naming_errors(loaded.path, [&] { return time_case(loaded, request.seconds * 1000, progress); });
  progress.clear();

  const std::vector<double>& times = timings.launch_ms;
  const std::pair<std::string_view, double> figures[] = {
      {"compile_ms", timings.compile_ms},     {"pack_ms", timings.pack_ms}, {"first_ms", timings.first_ms},
      {"median_ms", times[times.size() / 2]}, {"min_ms", times.front()},    {"max_ms", times.back()},
      {"peak_memory_mib", peak_memory_mib()}};
  JsonMembers report;
  report.add("version", "1").add("name", json_quote(loaded.source.name));
  report.add("backend", json_quote(backend_of(loaded))).add("samples", to_text(times.size()));
  std::string table =
      message("{} on {}, {} samples\n", printable(loaded.source.name), backend_of(loaded), times.size());
  for (const auto& [name, value] : figures) {
    report.add(name, five_digits(value));
    table += message("  {}{}{}\n", name, std::string(17 - name.size(), ' '), five_digits(value));
  }
  print(request.json ? report.on_one_line() + "\n" : table);
  return exit_success;
}

}  // namespace tilery::cli

#include "runtime/profile/report.hpp"

#include <algorithm>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

Roofline known_roofline(int cores) {
  auto& known = lasting([] { return std::map<int, Roofline>(); });
  std::unique_lock lock(fork_safe_mutex<Roofline>());
  if (const auto found = known.find(cores); found != known.end()) return found->second;
  lock.unlock();
  const Roofline measured = measure_roofline(cores);
  lock.lock();
  return known.emplace(cores, measured).first->second;
}

/// The logs of one compiled kernel on one count of cores, summed over threads and cores.
struct KernelTotals {
  explicit KernelTotals(const KernelLog& log) : first(&log), phases(log.phases.size()), steps(log.facts.steps.size()) {}

  [[nodiscard]] bool includes(const KernelLog& log) const {
    return log.code == first->code && log.cores.size() == first->cores.size();
  }

  void add(const KernelLog& log) {
    const auto add_tally = [](Tally& sum, const Tally& part) {
      sum = {sum.calls + part.calls, sum.ticks + part.ticks};
    };
    add_tally(launches, log.launches);
    for (std::size_t phase = 0; phase < phases.size(); ++phase) add_tally(phases[phase], log.phases[phase]);
    for (std::size_t step = 0; step < steps.size(); ++step) steps[step].add(log.totals_of(step));
    footprint_bytes = std::max(footprint_bytes, log.footprint_bytes);
  }

  const KernelLog* first;
  Tally launches{};
  std::vector<Tally> phases;
  std::vector<StepTotals> steps;
  double footprint_bytes = 0;
};

/// The kernel that took longest comes first.
std::vector<KernelTotals> sum_kernels(const Recording& recording) {
  std::vector<KernelTotals> kernels;
  for (const ThreadLog& thread : recording.threads()) {
    for (const KernelLog& log : thread.kernels) {
      const auto known = std::ranges::find_if(kernels, [&](const KernelTotals& sum) { return sum.includes(log); });
      (known != kernels.end() ? *known : kernels.emplace_back(log)).add(log);
    }
  }
  std::ranges::stable_sort(kernels, std::greater(), [](const KernelTotals& sum) { return sum.launches.ticks; });
  return kernels;
}

double seconds_of(Ticks ticks, double seconds_per_tick) { return static_cast<double>(ticks) * seconds_per_tick; }

std::vector<Row> step_rows(const KernelTotals& kernel, const Roofline& roofline, double seconds_per_tick) {
  const KernelFacts& facts = kernel.first->facts;
  std::vector<Ticks> busy_in_phase(facts.phases.size());
  for (std::size_t step = 0; step < facts.steps.size(); ++step) {
    busy_in_phase[facts.steps[step].phase] += kernel.steps[step].busy;
  }
  std::vector<Row> rows;
  for (std::size_t number = 0; number < facts.steps.size(); ++number) {
    const StepFacts& step = facts.steps[number];
    const StepTotals& totals = kernel.steps[number];
    const double part =
        static_cast<double>(totals.busy) / static_cast<double>(std::max<Ticks>(busy_in_phase[step.phase], 1));
    const double seconds = part * seconds_of(kernel.phases[step.phase].ticks, seconds_per_tick);
    const double footprint = step.stays_local ? static_cast<double>(step.local_bytes) : kernel.footprint_bytes;
    const Work work{totals.operations, totals.bytes, seconds, step.integer, footprint};
    const double idle = std::max(roofline.cores * seconds - seconds_of(totals.busy, seconds_per_tick), 0.0);
    rows.push_back({facts.name, step.name, facts.phases[step.phase].name, step.source, roofline.cores, totals.calls,
                    work, place_on_roofline(work, roofline), step.local_bytes, idle});
  }
  return rows;
}

/// A kernel's least time is the sum of its steps' least times, and its bound is that of its longest step.
Row kernel_row(const KernelTotals& kernel, const std::vector<Row>& steps, double seconds_per_tick) {
  Row row{.kernel = kernel.first->facts.name,
          .cores = static_cast<int>(kernel.first->cores.size()),
          .calls = kernel.launches.calls,
          .work = {.seconds = seconds_of(std::max<Ticks>(kernel.launches.ticks, 1), seconds_per_tick)},
          .local_bytes = kernel.first->facts.local_bytes};
  row.idle_seconds = row.cores * row.work.seconds;
  double longest = 0;
  for (const Row& step : steps) {
    row.work.operations += step.work.operations;
    row.work.bytes += step.work.bytes;
    row.roofline.share += step.roofline.share * step.work.seconds / row.work.seconds;
    row.idle_seconds -= row.cores * step.work.seconds - step.idle_seconds;
    if (step.work.seconds > longest) row.roofline.bound = step.roofline.bound;
    longest = std::max(longest, step.work.seconds);
  }
  return row;
}

}  // namespace

Report make_report(const Recording& recording) {
  Report report;
  const double seconds_per_tick = recording.seconds_per_tick();
  for (const KernelTotals& kernel : sum_kernels(recording)) {
    const int cores = static_cast<int>(kernel.first->cores.size());
    const Roofline& roofline = report.rooflines.emplace(cores, known_roofline(cores)).first->second;
    const std::vector<Row> steps = step_rows(kernel, roofline, seconds_per_tick);
    report.rows.push_back(kernel_row(kernel, steps, seconds_per_tick));
    report.launch_seconds += report.rows.back().work.seconds;
    report.rows.insert(report.rows.end(), steps.begin(), steps.end());
    report.launches += kernel.launches.calls;
    for (const Tally& phase : kernel.phases) report.barriers += phase.calls;
  }
  add_timeline(report, recording, seconds_per_tick);
  return report;
}

}  // namespace tilery::detail

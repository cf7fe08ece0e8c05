#include "runtime/profile/report.hpp"

#include <algorithm>
#include <numeric>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/profile/reuse.hpp"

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
  explicit KernelTotals(const KernelLog& log)
      : first(&log), phases(log.phases.size()), steps(log.facts.steps.size()), sampled_bytes(steps.size()) {}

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
    logs.push_back(&log);
  }

  const KernelLog* first;
  Tally launches{};
  std::vector<Tally> phases;
  std::vector<StepTotals> steps;
  std::vector<ByLevel<double>> sampled_bytes;  ///< Of each step, by the level that held them.
  std::vector<const KernelLog*> logs{};
  const Roofline* roofline = nullptr;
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
  std::erase_if(kernels, [](const KernelTotals& sum) { return sum.launches.calls == 0; });
  std::ranges::stable_sort(kernels, std::greater(), [](const KernelTotals& sum) { return sum.launches.ticks; });
  return kernels;
}

/// Fills `sampled_bytes`. All kernels and threads share the caches, so their touches make one sequence.
void find_sources(std::vector<KernelTotals>& kernels) {
  std::vector<std::pair<Touch, KernelTotals*>> owned;
  for (KernelTotals& kernel : kernels) {
    for (const KernelLog* log : kernel.logs) {
      for (const CoreLog& core : log->cores) {
        for (const Touch& touch : core.touches.notes()) owned.emplace_back(touch, &kernel);
      }
    }
  }
  std::ranges::stable_sort(owned, {}, [](const auto& entry) { return entry.first.time; });
  std::vector<Touch> touches(owned.size());
  std::ranges::transform(owned, touches.begin(), [](const auto& entry) { return entry.first; });

  const WorkingSets sets = find_working_sets(touches);
  for (std::size_t place = 0; place < owned.size(); ++place) {
    const auto& [touch, kernel] = owned[place];
    kernel->sampled_bytes[touch.step][kernel->roofline->level_for(sets.before[place])] +=
        static_cast<double>(touch.bytes);
  }
  // A step that first ran after the sample was full is like an operand that was never seen before.
  for (KernelTotals& kernel : kernels) {
    for (ByLevel<double>& bytes : kernel.sampled_bytes) {
      if (bytes == ByLevel<double>{}) bytes[kernel.roofline->level_for(sets.all)] = 1;
    }
  }
}

ByLevel<double> shares_of(ByLevel<double> amounts) {
  const double sum = std::accumulate(amounts.begin(), amounts.end(), 0.0);
  for (double& amount : amounts) amount /= sum;
  return amounts;
}

double seconds_of(Ticks ticks, double seconds_per_tick) { return static_cast<double>(ticks) * seconds_per_tick; }

std::vector<Row> step_rows(const KernelTotals& kernel, double seconds_per_tick) {
  const Roofline& roofline = *kernel.roofline;
  const KernelFacts& facts = kernel.first->facts;
  std::vector<Ticks> busy_in_phase(facts.phases.size());
  for (std::size_t step = 0; step < facts.steps.size(); ++step) {
    busy_in_phase[facts.steps[step].phase] += kernel.steps[step].busy;
  }
  std::vector<Row> rows;
  for (std::size_t number = 0; number < facts.steps.size(); ++number) {
    const StepFacts& step = facts.steps[number];
    const StepTotals& totals = kernel.steps[number];
    if (totals.calls == 0) continue;
    const double part =
        static_cast<double>(totals.busy) / static_cast<double>(std::max<Ticks>(busy_in_phase[step.phase], 1));
    const double seconds = part * seconds_of(kernel.phases[step.phase].ticks, seconds_per_tick);
    const Work work{.operations = totals.operations,
                    .bytes = totals.bytes,
                    .seconds = seconds,
                    .calls = totals.calls,
                    .call_seconds = seconds_of(totals.elapsed, seconds_per_tick) / static_cast<double>(totals.calls),
                    .peak = step.peak ? step.peak->name : float_peak,
                    .sources = shares_of(kernel.sampled_bytes[number])};
    const double idle = std::max(roofline.cores * seconds - seconds_of(totals.busy, seconds_per_tick), 0.0);
    rows.push_back({facts.name, step.name, facts.phases[step.phase].name, step.source, roofline.cores, work,
                    place_on_roofline(work, roofline), step.local_bytes, idle});
  }
  return rows;
}

/// A kernel's least time is the sum of its steps' least times, and its bound is the one that holds for the most
/// time. The time outside its steps is overhead.
Row kernel_row(const KernelTotals& kernel, const std::vector<Row>& steps, double seconds_per_tick) {
  Row row{.kernel = kernel.first->facts.name,
          .cores = static_cast<int>(kernel.first->cores.size()),
          .work = {.seconds = seconds_of(std::max<Ticks>(kernel.launches.ticks, 1), seconds_per_tick),
                   .calls = kernel.launches.calls},
          .local_bytes = kernel.first->facts.local_bytes};
  row.idle_seconds = row.cores * row.work.seconds;
  row.work.call_seconds = row.work.seconds / static_cast<double>(row.work.calls);
  std::map<std::string_view, double> seconds_by_bound = {{overhead_bound, row.work.seconds}};
  for (const Row& step : steps) {
    row.work.operations += step.work.operations;
    row.work.bytes += step.work.bytes;
    row.roofline.share += step.roofline.share * step.work.seconds / row.work.seconds;
    row.idle_seconds -= row.cores * step.work.seconds - step.idle_seconds;
    seconds_by_bound[overhead_bound] -= step.work.seconds;
    seconds_by_bound[step.roofline.bound] += step.work.seconds;
  }
  row.roofline.bound =
      std::ranges::max_element(seconds_by_bound, {}, [](const auto& entry) { return entry.second; })->first;
  return row;
}

}  // namespace

Report make_report(const Recording& recording) {
  Report report;
  const double seconds_per_tick = recording.seconds_per_tick();
  std::vector<KernelTotals> kernels = sum_kernels(recording);
  for (KernelTotals& kernel : kernels) {
    const int cores = static_cast<int>(kernel.first->cores.size());
    Roofline& roofline = report.rooflines.emplace(cores, known_roofline(cores)).first->second;
    for (std::size_t step = 0; step < kernel.steps.size(); ++step) {
      const std::optional<PeakLoop>& products = kernel.first->facts.steps[step].peak;
      if (products && kernel.steps[step].calls > 0) measure_peak(roofline, *products);
    }
    kernel.roofline = &roofline;
  }
  find_sources(kernels);
  for (const KernelTotals& kernel : kernels) {
    const std::vector<Row> steps = step_rows(kernel, seconds_per_tick);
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

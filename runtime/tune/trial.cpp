#include "runtime/tune/trial.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <tuple>

#include "runtime/array/storage.hpp"
#include "runtime/execute/profiling.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

using TrialClock = std::chrono::steady_clock;

Array zeros_with_strides_of(const Array& array) {
  if (array.size() == 0) return Array::zeros(array.shape(), array.dtype());
  const ArrayLayout& layout = Storage::of(array);
  const auto elements_up_to = [&](std::uintptr_t address) {
    return static_cast<std::int64_t>(address - layout.first_byte) / size_of(layout.dtype);
  };
  return restrided(Array::zeros({elements_up_to(layout.end_byte)}, layout.dtype),
                   elements_up_to(reinterpret_cast<std::uintptr_t>(layout.data)), layout.shape, layout.strides);
}

void restore(const Array& target, const Array& source) {
  if (!source.is_contiguous() || source.size() == 0) return copy_into(target, source);
  std::memcpy(target.raw_data(), source.raw_data(), source.size() * size_of(source.dtype()));
}

}  // namespace

Trials::Trials(const Variant& variant, ArgumentSpan args, int cores)
    : users_(args),
      own_(args.begin(), args.end()),
      results_(variant.allocate_results(args)),
      cores_(cores != 0 ? cores : Device().cores()) {
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Role role = variant.graph.parameters[i].role;
    if (is_stored_to(role)) own_[i].array = zeros_with_strides_of(*args[i].array);
    if (role == Role::inout) updated_.push_back(i);
  }
}

double Trials::run_once(const Executable& candidate, KernelLog* log) const {
  for (const std::size_t i : updated_) restore(*own_[i].array, *users_[i].array);
  const Launch launch(Device(), cores_);
  const TrialClock::time_point start = TrialClock::now();
  candidate.run(own_, results_, launch.core(), nullptr, log);
  return std::chrono::duration<double>(TrialClock::now() - start).count();
}

double Trials::seconds_of(const Executable& candidate) const {
  const TrialClock::time_point deadline = TrialClock::now() + std::chrono::microseconds(1500);
  std::vector<double> times;
  while (times.empty() || TrialClock::now() < deadline) times.push_back(run_once(candidate));
  return median_of(times);
}

std::vector<StepGroup> Trials::find_groups(const Executable& untuned) const {
  run_once(untuned);  // This packs the constants and faults the pages in.
  Recording recording(0);
  KernelLog& log = recording.kernel_log(nullptr, cores_, [&] { return facts_of(untuned.code()); });
  run_once(untuned, &log);

  struct TimedGroup {
    StepGroup group{};
    Ticks busy = 0;
  };
  std::map<std::tuple<std::vector<std::string_view>, double, double>, TimedGroup> by_work;
  Ticks all_busy = 0;
  for (std::size_t number = 0; number < log.facts.steps.size(); ++number) {
    const Step& step = untuned.plan().steps[number];
    const StepTotals totals = log.totals_of(number);
    all_busy += totals.busy;
    if (step.kind == Step::Kind::routine) continue;
    TimedGroup& entry = by_work[{step.ops, totals.operations, totals.bytes}];
    entry.group.steps.push_back(static_cast<int>(number));
    entry.group.is_matmul = step.kind == Step::Kind::matmul;
    entry.busy += totals.busy;
  }

  std::multimap<Ticks, StepGroup, std::greater<>> longest_first;
  for (const auto& [work, entry] : by_work) longest_first.emplace(entry.busy, entry.group);
  std::vector<StepGroup> groups;
  for (const auto& [busy, group] : longest_first) {
    if (busy >= all_busy / 33) groups.push_back(group);  // A gain in anything shorter would not show in the total.
  }
  return groups;
}

}  // namespace tilery::detail

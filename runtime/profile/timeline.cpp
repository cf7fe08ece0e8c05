#include <algorithm>
#include <array>
#include <cmath>

#include "dsl/error.hpp"
#include "runtime/profile/report.hpp"

namespace tilery::detail {
namespace {

Title title_of(const Span& span, const KernelFacts& kernel) {
  if (span.kind == SpanKind::launch) return {span.kind, kernel.name, kernel.name};
  if (span.kind == SpanKind::phase) return {span.kind, kernel.phases[span.item].name, kernel.name};
  if (span.item == no_step) return {span.kind, std::string(name_of(span.kind)), kernel.name};
  const StepFacts& step = kernel.steps[span.item];
  return {span.kind, step.name, kernel.name, step.source};
}

/// Each thread that launches gets a lane and a set of cores, since launches from different threads overlap.
class TimelineBuilder {
 public:
  TimelineBuilder(Report& report, Ticks origin, double seconds_per_tick)
      : report_(report), origin_(origin), ns_per_tick_(1e9 * seconds_per_tick) {}

  void add_thread(const ThreadLog& thread) {
    const int number = thread.is_stream ? ++streams_ : ++hosts_;
    Lane host{thread.is_stream ? message("stream {}", number) : number == 1 ? "host" : message("host {}", number)};
    for (const Span& span : thread.timeline.notes()) {
      host.bars.push_back(bar_of(span, number_of({span.kind, thread.names[span.item]})));
    }
    report_.dropped_spans += thread.timeline.dropped();

    std::vector<Lane> cores;
    const std::string owner = has_cores_ ? message(" ({})", host.name) : "";
    for (const KernelLog& kernel : thread.kernels) {
      while (cores.size() < kernel.cores.size()) cores.push_back({message("core {}{}", cores.size(), owner)});
      for (std::size_t core = 0; core < kernel.cores.size(); ++core) {
        add_spans(kernel.cores[core].timeline, kernel.facts, host, cores[core]);
      }
    }
    has_cores_ = has_cores_ || !cores.empty();
    add_lane(std::move(host));
    for (Lane& core : cores) add_lane(std::move(core));
  }

 private:
  void add_spans(const SpanList& list, const KernelFacts& kernel, Lane& host, Lane& core) {
    std::map<std::pair<SpanKind, int>, int> titles;
    for (const Span& span : list.notes()) {
      const auto [title, is_new] = titles.try_emplace({span.kind, span.item});
      if (is_new) title->second = number_of(title_of(span, kernel));
      const bool on_host = span.kind == SpanKind::launch || span.kind == SpanKind::phase;
      (on_host ? host : core).bars.push_back(bar_of(span, title->second));
    }
    report_.dropped_spans += list.dropped();
  }

  void add_lane(Lane lane) {
    // A span is noted when it ends, so of two with the same times the later one is the outer.
    std::ranges::reverse(lane.bars);
    std::ranges::stable_sort(lane.bars, {}, [](const Bar& bar) { return std::pair(bar.start_ns, -bar.stop_ns); });
    report_.lanes.push_back(std::move(lane));
  }

  int number_of(const Title& title) {
    const auto [place, is_new] = numbers_.try_emplace(title, static_cast<int>(report_.titles.size()));
    if (is_new) report_.titles.push_back(title);
    return place->second;
  }

  [[nodiscard]] Bar bar_of(const Span& span, int title) const {
    const auto ns = [&](Ticks time) { return std::llround(static_cast<double>(time - origin_) * ns_per_tick_); };
    return {ns(span.start), ns(std::max(span.stop, span.start)), title};
  }

  Report& report_;
  Ticks origin_;
  double ns_per_tick_;
  std::map<Title, int> numbers_;
  int hosts_ = 0;
  int streams_ = 0;
  bool has_cores_ = false;
};

}  // namespace

std::string_view name_of(SpanKind kind) {
  constexpr std::array names = {"profiler", "compile", "synchronize", "launch", "region", "step", "tasks", "wait"};
  return names.at(static_cast<std::size_t>(kind));
}

void add_timeline(Report& report, const Recording& recording, double seconds_per_tick) {
  TimelineBuilder builder(report, recording.origin(), seconds_per_tick);
  for (const bool streams : {false, true}) {
    for (const ThreadLog& thread : recording.threads()) {
      if (thread.is_stream == streams) builder.add_thread(thread);
    }
  }
}

}  // namespace tilery::detail

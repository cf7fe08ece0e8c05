// A recording, worked out into what the files show: rows of totals, and lanes of spans.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/device/recording.hpp"
#include "runtime/profile/roofline.hpp"

namespace tilery::detail {

/// A kernel on one count of cores, or one of its steps. The time up to each barrier is divided among the steps before
/// it by how long they kept cores busy, so that the steps add up to their kernel even where they run side by side.
struct Row {
  std::string kernel{};
  std::string step{};  ///< Empty in a kernel's own row.
  std::string phase{};
  std::string source{};
  int cores = 1;
  Work work{};
  RooflineShare roofline{};
  std::int64_t local_bytes = 0;
  double idle_seconds = 0;  ///< Summed over the cores: the part of the time in which they ran no step.
};

struct Title {
  SpanKind kind;
  std::string name;
  std::string kernel{};
  std::string source{};
  auto operator<=>(const Title&) const = default;
};

struct Bar {
  std::int64_t start_ns, stop_ns;
  int title;  ///< In `Report::titles`.
};

/// Its bars nest, and each comes before those inside it.
struct Lane {
  std::string name;
  std::vector<Bar> bars{};
};

struct Report {
  std::vector<Row> rows{};  ///< Each kernel is followed by those of its steps that ran.
  std::vector<Title> titles{};
  std::vector<Lane> lanes{};
  std::map<int, Roofline> rooflines{};  ///< By the count of cores.
  std::int64_t launches = 0;
  std::int64_t barriers = 0;
  double launch_seconds = 0;
  std::int64_t dropped_spans = 0;
};

[[nodiscard]] std::string_view name_of(SpanKind kind);

/// Measures the roofline, the first time that the process needs it for a count of cores.
[[nodiscard]] Report make_report(const Recording& recording);

/// The part of `make_report` that fills `titles`, `lanes` and `dropped_spans`.
void add_timeline(Report& report, const Recording& recording, double seconds_per_tick);

}  // namespace tilery::detail

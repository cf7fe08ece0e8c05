#pragma once

#include <functional>
#include <vector>

#include "jit/step/tuned_tiles.hpp"
#include "jit/support/function_ref.hpp"
#include "runtime/tune/autotune.hpp"

namespace tilery::detail {

/// Steps that do the same work, such as those of a model's layers, and so get the same tiles.
struct StepGroup {
  std::vector<int> steps;
  bool is_matmul;
};

/// Runs one compiled candidate, and gives the seconds that a launch took.
using Stopwatch = std::function<double()>;

struct SearchOutcome {
  TunedTiles tiles{};
  double untuned_seconds = 0;
  double tuned_seconds = 0;
  int candidates = 0;
};

[[nodiscard]] double median_of(std::vector<double> samples);

/// Changes one entry of one group's tiles at a time, first groups first, until no change helps or the budget is spent.
/// Each candidate runs in turns with the best so far, so that a drift in the machine's speed meets both alike. The
/// winner must then beat the untuned kernel in fresh runs, since the best of many noisy timings flatters it.
/// `known` won an earlier search. It is the first candidate, whatever the budget.
[[nodiscard]] SearchOutcome search_tiles(const std::vector<StepGroup>& groups,
                                         FunctionRef<Stopwatch(const TunedTiles&)> compile, const TuneOptions& options,
                                         const TunedTiles& known = {});

}  // namespace tilery::detail

// Cutting a call into the windows that its passes run on, and sharing those among cores.
#pragma once

#include <algorithm>
#include <cstdint>

#include "jit/step/core.hpp"
#include "jit/vector/call.hpp"
#include "jit/vector/pass.hpp"
#include "jit/vector/script.hpp"

namespace tilery::detail::lanes {

/// How finely a call may be shared.
struct Grain {
  std::int64_t elements;  ///< The least that is worth a task.
  bool is_exact;          ///< The user asked for it, so tasks grow no larger.
};

/// For a program without reductions. Without a `core` it stays on this thread.
void run_elementwise(const Passes& passes, const Call& call, Grain grain, bool gathers, Core* core);

void run_reductions(const Passes& passes, const Call& call, Grain grain, Core& core);

/// Adds a call of either kind to a script, in the blocks that `run_reductions` would take. False if it is too large.
[[nodiscard]] bool script_call(const Passes& passes, const Call& call, Script& script);

/// Whether scratch can hold `values` words for each element of a block.
[[nodiscard]] bool can_keep(int values, std::int64_t rows, std::int64_t columns, bool lanes_along_rows);

/// How many tasks `units` equal parts of a call make. One core takes several, so that a late one can still help.
inline std::int64_t task_count(std::int64_t units, std::int64_t elements, Grain grain, const Core& core) {
  constexpr std::int64_t tasks_per_core = 16;
  if (elements < 2 * grain.elements) return 1;
  const std::int64_t most = std::min(units, elements / grain.elements);
  return grain.is_exact ? most : std::min(most, tasks_per_core * core.available());
}

/// Calls `run(core, begin, end)` for `tasks` even shares of [0, units).
template <class Run>
void share_units(Core& core, std::int64_t units, std::int64_t tasks, const Run& run) {
  const auto start = [&](std::int64_t task) { return task * (units / tasks) + std::min(task, units % tasks); };
  core.for_each(tasks, [&](Core& worker, std::int64_t task) { run(worker, start(task), start(task + 1)); });
}

}  // namespace tilery::detail::lanes

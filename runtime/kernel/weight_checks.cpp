#include "runtime/kernel/weight_checks.hpp"

#include <algorithm>
#include <utility>

#include "jit/support/fork_safe_mutex.hpp"
#include "runtime/options/log.hpp"

namespace tilery::detail {

void require_unchanged_weights(const Graph& graph, ArgumentSpan args, Core& core) {
  std::string changed;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (graph.parameters[i].role != Role::constant) continue;
    const std::shared_ptr<Weight> weight = Weight::find(*args[i].array);
    if (!weight || weight->matches(*args[i].array, core)) continue;
    args[i].array->mark_changed();
    changed += message("{}{}", changed.empty() ? "" : " and of ", graph.parameters[i].name);
  }
  if (changed.empty()) return;
  throw Error(
      "kernel {}: the elements of the constant {} have changed since they were packed; call mark_changed() on the "
      "array after writing to it, or declare it an input",
      graph.name, changed);
}

void RepackWatch::note_launch(const NewWeight& made, const Graph& graph, const Settings& settings) {
  // So a few repackings in a row count, as does one in every 50 launches, but not an occasional update of the weights.
  constexpr int per_repacking = 64;
  constexpr int enough = 4 * per_repacking;
  if (!made.weight) {
    if (const int level = suspicion_.load(); level > 0) suspicion_.store(level - 1);
    return;
  }
  std::unique_lock lock(fork_safe_mutex<RepackWatch>());
  // A kernel that serves many layers meets new weights too, but the earlier ones live on.
  const bool is_repacking = std::exchange(latest_, made.weight).expired();
  if (!is_repacking || (suspicion_ += per_repacking) <= enough || std::exchange(has_warned_, true)) return;
  lock.unlock();
  log_at(settings, LogLevel::warn,
         "kernel {} keeps repacking its constant {}: it gets a new or changed array each time. Keep one Array for a "
         "weight, as each Array::view is a new one, or declare it an input",
         graph.name, graph.parameters[made.parameter].name);
}

}  // namespace tilery::detail

#include "jit/vector/prefetches.hpp"

#include <algorithm>

namespace tilery::detail::lanes {
namespace {

struct SweepLoad {
  int work = 0;   ///< In the units of `cost_of`.
  int bytes = 0;  ///< That it fetches for each element.
};

std::vector<SweepLoad> sweep_loads(const Dataflow& flow, const Schedule& schedule) {
  std::vector<SweepLoad> loads;
  for (const Stage& stage : schedule.stages) {
    SweepLoad& load = loads.emplace_back();
    for (const int id : stage.computed) load.work += flow.variations[id].along_columns ? cost_of(flow.nodes[id]) : 0;
  }
  return loads;
}

/// The sweep that would have the most work for each byte. Of equals it is `own`.
std::size_t idlest_sweep(const std::vector<SweepLoad>& loads, std::size_t own, int bytes) {
  const auto slack = [&](std::size_t index) {
    return static_cast<double>(loads[index].work) / (loads[index].bytes + bytes);
  };
  std::size_t best = own;
  for (std::size_t index = 0; index < loads.size(); ++index) {
    if (slack(index) > slack(best)) best = index;
  }
  return best;
}

bool streams_through_cache(const Node& node, const Dataflow& flow, Layout layout) {
  if (node.op != Op::load && (node.op != Op::store || layout.bypasses_cache)) return false;
  const VectorOperand& operand = flow.operands[node.stream];
  return operand.along_columns == Stride::unit && (operand.along_rows != Stride::zero || !flow.has_rows());
}

}  // namespace

std::vector<std::vector<Prefetch>> plan_prefetches(const Dataflow& flow, const Schedule& schedule,
                                                   const Target& target) {
  std::vector<std::vector<Prefetch>> prefetches(schedule.stages.size());
  if (schedule.layout.lanes_along_rows) return prefetches;
  const std::uint32_t own_distance = target.traits.prefetch_lanes;
  std::vector<SweepLoad> loads = sweep_loads(flow, schedule);
  std::vector<bool> seen(flow.operands.size());
  for (std::size_t own = 0; own < schedule.stages.size(); ++own) {
    for (const int id : schedule.stages[own].computed) {
      const Node& node = flow.nodes[id];
      if (!streams_through_cache(node, flow, schedule.layout) || seen[node.stream]) continue;
      seen[node.stream] = true;
      const std::size_t sweep = idlest_sweep(loads, own, element_bytes(node.format));
      loads[sweep].bytes += element_bytes(node.format);
      if (sweep == own && !schedule.layout.is_large) continue;
      prefetches[sweep].push_back({node.stream, node.format, sweep > own, sweep == own ? own_distance : 0});
    }
  }
  return prefetches;
}

}  // namespace tilery::detail::lanes

#pragma once

#include <algorithm>
#include <set>

#include "../graph.hpp"
#include "../structure.hpp"

namespace tilery::detail {

/// Adds the values and memories of `block` that follow from `sources` to them, until one reaches a node that
/// `is_goal`. Gives whether one does.
template <class IsGoal>
bool spreads_to(const Block& block, std::set<ValueId>& sources, const IsGoal& is_goal) {
  const auto has_source = [&](const std::vector<ValueId>& ids) {
    return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return sources.contains(id); });
  };
  const auto pass_on = [&](const std::vector<ValueId>& from, const std::vector<ValueId>& to) {
    const std::size_t before = sources.size();
    for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
      if (sources.contains(from[i])) sources.insert(to[i]);
    }
    return sources.size() > before;
  };
  for (const Node& node : block.nodes) {
    for (const Block& inner : node.blocks) {
      pass_on(node.inputs(), inner.tensor_parameters);
      do {  // What a loop yields, its next iteration reads.
        if (spreads_to(inner, sources, is_goal)) return true;
      } while (pass_on(inner.tensor_yields, inner.tensor_parameters));
      pass_on(node.is(loop_op) ? inner.tensor_parameters : inner.tensor_yields, node.results);
    }
    if (!has_source(node.inputs()) && !has_source(node.results)) continue;
    if (is_goal(node)) return true;
    if (!node.is(loop_op) && !node.is(cond_op)) sources.insert(node.results.begin(), node.results.end());
    if (node.is(store_op)) sources.insert(node.tensor("x"));
  }
  return false;
}

}  // namespace tilery::detail

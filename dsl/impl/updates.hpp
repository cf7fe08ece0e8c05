#pragma once

#include <algorithm>

#include "../structure.hpp"
#include "../updates.hpp"
#include "linkage.hpp"
#include "spread.hpp"

namespace tilery::detail {

TILERY_INLINE void Updates::note(Location where, ValueId target, ValueId result) {
  if (target != ValueId::none) lines_.try_emplace(line_key(where), Line{where}).first->second.targets.insert(target);
  if (const auto line = lines_.find(line_key(where)); line != lines_.end()) line->second.results.insert(result);
}

TILERY_INLINE void Updates::warn_of_lost(Builder& builder) const {
  const Graph& graph = builder.graph;
  for (const auto& entry : lines_) {
    const Line& line = entry.second;
    const auto is_seen_later = [&](ValueId memory) {
      // Values are numbered in the order of tracing.
      const auto is_it = [&](const Parameter& parameter) { return parameter.value == memory; };
      const auto read = latest_reads_.find(memory);
      return std::ranges::any_of(graph.parameters, is_it) ||
             (read != latest_reads_.end() && read->second > *line.results.rbegin());
    };
    // An integer may go anywhere.
    const auto may_store_back = [&](const Node& node) {
      return node.is(item_op) || (node.is(store_op) && line.targets.contains(node.tensor("x")));
    };
    const auto target = std::ranges::find_if(line.targets, is_seen_later);
    std::set<ValueId> sources = line.results;
    if (target == line.targets.end() || spreads_to(graph.body, sources, may_store_back)) continue;
    builder.warn(line.where,
                 message("this assignment rebinds a name and leaves {} as it was, where NumPy would store; to store, "
                         "write name(all) += ..., and to rebind, write name = name + ...",
                         graph.describe(*target)));
  }
}

}  // namespace tilery::detail

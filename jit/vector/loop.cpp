#include "jit/vector/loop.hpp"

#include <algorithm>

namespace tilery::detail::lanes {
namespace {

enum Section { invariant, outer, body };

/// Depth first, and the deepest argument first, so that a shallow one is not live while a long chain is computed.
std::vector<int> depth_first_order(const std::vector<Node>& nodes, const std::vector<int>& effects) {
  std::vector<int> depths(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    for_each_argument(nodes[id], [&](int argument) { depths[id] = std::max(depths[id], depths[argument] + 1); });
  }
  std::vector<int> order;
  std::vector<bool> done(nodes.size());
  for (std::vector<int> path(effects.rbegin(), effects.rend()); !path.empty();) {
    const int id = path.back();
    int next = none;
    for_each_argument(nodes[id], [&](int argument) {
      if (!done[argument] && (next == none || depths[argument] > depths[next])) next = argument;
    });
    if (next != none) {
      path.push_back(next);
      continue;
    }
    if (!done[id]) order.push_back(id);
    done[id] = true;
    path.pop_back();
  }
  return order;
}

}  // namespace

std::vector<int> Loop::last_uses() const {
  std::vector<int> last(nodes.size(), none);
  for (int id = 0; id < size(); ++id) for_each_argument(nodes[id], [&](int argument) { last[argument] = id; });
  return last;
}

bool Loop::can_repeat_lanes() const {
  const auto objects = [](const Node& node) { return node.op == Op::accumulate || node.bypasses_cache; };
  return !overwrites_inputs && std::none_of(nodes.begin(), nodes.end(), objects);
}

Loop order_loop(const LaneGraph& graph, const std::vector<int>& effects, std::vector<Stride> inner_strides,
                const std::vector<bool>& varies_along_outer) {
  const std::vector<int> order = depth_first_order(graph.nodes(), effects);
  std::vector<Section> sections(graph.nodes().size(), invariant);
  for (const int id : order) {
    const Node& node = graph[id];
    const bool loads = node.op == Op::load;
    Section& section = sections[id];
    if (node.op == Op::outer_position || (loads && varies_along_outer[node.stream])) section = outer;
    if (node.op == Op::inner_position || has_effect(node.op)) section = body;
    if (loads && inner_strides[node.stream] != Stride::zero) section = body;
    for_each_argument(node, [&](int argument) { section = std::max(section, sections[argument]); });
  }

  Loop loop{.nodes = {}, .inner_strides = std::move(inner_strides)};
  std::vector<int> new_ids(sections.size());
  const auto append = [&](Section section) {
    for (const int id : order) {
      if (sections[id] != section) continue;
      new_ids[id] = loop.size();
      for_each_argument(loop.nodes.emplace_back(graph[id]), [&](int& argument) { argument = new_ids[argument]; });
    }
    return loop.size();
  };
  loop.outer_begin = append(invariant);
  loop.body_begin = append(outer);
  append(body);
  return loop;
}

}  // namespace tilery::detail::lanes

#include "jit/passes/early_stores.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "dsl/primitives.hpp"
#include "jit/graph/walk.hpp"

namespace tilery::detail {
namespace {

/// Then the checks of the read hold for the store too.
bool writes_box_of(const Node& store, const Node& read) {
  return read.is(window_op) && std::equal(read.args.begin(), read.args.end(), store.args.begin());
}

void hasten_stores(Block& block) {
  std::vector<Node>& nodes = block.nodes;
  std::map<ValueId, std::size_t> made_at, used_at;
  std::vector<std::pair<std::size_t, std::size_t>> order;  // The node that each follows, and its own place.
  const auto follows = [&](std::size_t place) {
    const Node& store = nodes[place];
    const auto update = store.is(store_op) ? made_at.find(store.tensor("value")) : made_at.end();
    if (update == made_at.end() || used_at[store.tensor("x")] >= update->second) return place;
    const Node& node = nodes[update->second];
    if (!node.is(index_copy_op) && !node.is(index_add_op) && !node.is(scatter_op)) return place;
    const auto read = made_at.find(node.tensor("x"));
    return read != made_at.end() && writes_box_of(store, nodes[read->second]) ? update->second : place;
  };
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    for (Block& inner : nodes[place].blocks) hasten_stores(inner);
    order.emplace_back(follows(place), place);
    for_each_use(nodes[place], [&](ValueId id) { used_at[id] = place; });
    for (const ValueId result : nodes[place].results) made_at[result] = place;
  }
  std::ranges::sort(order);
  std::vector<Node> unsorted = std::exchange(nodes, {});
  for (const auto& [before, place] : order) nodes.push_back(std::move(unsorted[place]));
}

}  // namespace

Graph store_updates_early(Graph graph) {
  hasten_stores(graph.body);
  return graph;
}

}  // namespace tilery::detail

#include "jit/lower/store_ahead.hpp"

#include "dsl/builder.hpp"
#include "dsl/shapes.hpp"
#include "dsl/structure.hpp"
#include "jit/lower/fusion.hpp"

namespace tilery::detail {

std::optional<StoreAhead> find_store_ahead(const Graph& graph, ValueId id, std::span<const Node> later) {
  StoreAhead found;
  for (const Node& node : later) {
    if (node.is(check_op)) {
      found.checks.push_back(&node);
      continue;
    }
    if (node.is(store_op) && node.tensor("value") == id &&
        fits_unstretched(graph.exprs, graph[id].extents, box_of(node).kept_extents())) {
      found.route.store = &node;
      return found;
    }
    const bool rearranges = node.is(reshape_op) || node.is(permute_op) || node.is(transpose_op) ||
                            node.is(squeeze_op) || node.is(unsqueeze_op);
    if (!rearranges || node.tensor("x") != id) break;
    found.route.views.insert(found.route.views.begin(), &node);
    id = node.results[0];
  }
  return std::nullopt;
}

}  // namespace tilery::detail

#include "jit/lower/liveness.hpp"

#include "jit/graph/walk.hpp"

namespace tilery::detail {

Liveness::Liveness(const Graph& graph) : last_use_(graph.values.size(), -1), use_counts_(graph.values.size()) {
  visit(graph.body);
  now_ = 0;
}

void Liveness::visit(const Block& block) {
  const auto use = [&](ValueId id) {
    last_use_[index_of(id)] = now_;
    ++use_counts_[index_of(id)];
  };
  for (const Node& node : block.nodes) {
    advance();
    for_each_input(node, use);
    for (const Block& inner : node.blocks) visit(inner);
  }
  for (const ValueId yield : block.tensor_yields) {
    advance();
    use(yield);
  }
}

}  // namespace tilery::detail

#include "jit/vector/rework.hpp"

#include <algorithm>
#include <utility>

namespace tilery::detail::lanes {

void declare_operands(Dataflow& flow, std::vector<VectorOperand> operands) {
  flow.operands = std::move(operands);
  flow.variations.resize(flow.nodes.size());
  for (std::size_t id = 0; id < flow.nodes.size(); ++id) {
    const Node& node = flow.nodes[id];
    if (node.op == Op::reduce) continue;
    Variation& variation = flow.variations[id];
    variation.along_rows = node.stream != none && flow.operands[node.stream].along_rows != Stride::zero;
    variation.along_columns = node.stream != none && flow.operands[node.stream].along_columns != Stride::zero;
    for_each_argument(node, [&](int argument) {
      variation.along_rows |= flow.variations[argument].along_rows;
      variation.along_columns |= flow.variations[argument].along_columns;
    });
  }
}

bool append_flow(Dataflow& flow, const Dataflow& next, std::span<const int> numbers) {
  const auto store_to = [&](int operand) {
    return std::ranges::find(flow.stores, operand, [&](const auto& store) { return flow.nodes[store.node].stream; });
  };
  std::vector<int> ids;
  for (Node node : next.nodes) {
    for_each_argument(node, [&](int& argument) { argument = ids[argument]; });
    if (node.stream != none) node.stream = numbers[node.stream];
    if (const auto stored = node.op == Op::load ? store_to(node.stream) : flow.stores.end();
        stored != flow.stores.end()) {
      if (element_bytes(node.format) < 4) return false;
      ids.push_back(flow.nodes[stored->node].arguments[node.format == Format::high ? 1 : 0]);
    } else {
      ids.push_back(static_cast<int>(flow.nodes.size()));
      flow.nodes.push_back(node);
    }
  }
  for (const auto& store : next.stores) {
    const auto older = store_to(flow.nodes[ids[store.node]].stream);
    if (older != flow.stores.end()) flow.stores.erase(older);
    flow.stores.push_back({ids[store.node], true});
  }
  return true;
}

}  // namespace tilery::detail::lanes

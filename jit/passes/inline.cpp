#include "jit/passes/inline.hpp"

#include <utility>

#include "jit/graph/walk.hpp"

namespace tilery::detail {
namespace {

void label_body(Graph& graph, Node& call) {
  std::vector<int> labelled(graph.contexts.size(), -1);
  for_each_node(call.blocks[0], [&](Node& node) {
    if (!graph.contexts[node.context].label.empty()) return;
    int& context = labelled[node.context];
    if (context < 0) {
      context = static_cast<int>(graph.contexts.size());
      graph.contexts.emplace_back(Context(graph.contexts[node.context])).label = call.op->name;
    }
    node.context = context;
  });
}

void append_inlined(Graph& graph, std::vector<Node> nodes, std::vector<Node>& flat) {
  for (Node& node : nodes) {
    if (node.op->body != nullptr) {
      label_body(graph, node);
      append_inlined(graph, std::move(node.blocks[0].nodes), flat);
      continue;
    }
    for (Block& block : node.blocks) append_inlined(graph, std::exchange(block.nodes, {}), block.nodes);
    flat.push_back(std::move(node));
  }
}

}  // namespace

Graph inline_library_ops(Graph graph) {
  append_inlined(graph, std::exchange(graph.body.nodes, {}), graph.body.nodes);
  return graph;
}

}  // namespace tilery::detail

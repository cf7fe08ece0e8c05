#include "jit/passes/decompose.hpp"

#include <utility>

#include "dsl/shapes.hpp"
#include "dsl/trace.hpp"
#include "jit/lower/op_table.hpp"

namespace tilery::detail {
namespace {

class Decomposer {
 public:
  Decomposer(Graph& graph, bool takes_joins) : trace_(graph), takes_joins_(takes_joins) {}

  void visit(Block& block) {
    // A rule that fails on constants must wait for the run, as it did when the op was traced.
    builder_.open_block(true);
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) visit(inner);
      if (const Recipe recipe = row_of(*node.op).recipe; applies(recipe, node)) {
        replace(node, recipe);
      } else {
        builder_.block().nodes.push_back(std::move(node));
      }
    }
    block.nodes = builder_.close_block().nodes;
  }

 private:
  [[nodiscard]] bool applies(const Recipe& recipe, const Node& node) const {
    return recipe.spell != nullptr && recipe.is_join == takes_joins_ &&
           (recipe.is_simple == nullptr || !recipe.is_simple(builder_.graph, node));
  }

  void replace(const Node& node, const Recipe& recipe) {
    builder_.context = builder_.graph.contexts[node.context];
    builder_.call_site = node.where;
    builder_.callee = node.op->name;
    const Value result = builder_.graph[node.results[0]];
    const Tensor spelled = converted(recipe.spell(Arguments(node), result), result.dtype);
    // An `expand` that stretches nothing hands the elements to the value that later nodes name.
    builder_.append(
        {.op = &expand_op, .args = {trace_.read(spelled.binding(), {}), result.extents}, .results = node.results});
  }

  Trace trace_;
  Builder& builder_ = trace_.builder;
  bool takes_joins_;
};

}  // namespace

Graph decompose(Graph graph) {
  Decomposer(graph, /*takes_joins=*/false).visit(graph.body);
  return graph;
}

Graph decompose_joins(Graph graph) {
  Decomposer(graph, /*takes_joins=*/true).visit(graph.body);
  return graph;
}

}  // namespace tilery::detail

#include "jit/passes/windows.hpp"

#include <map>
#include <set>
#include <utility>

#include "dsl/primitives.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/op_table.hpp"
#include "jit/lower/windowed_matmul_op.hpp"
#include "jit/passes/simplify.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail {
namespace {

class WindowedProducts {
 public:
  explicit WindowedProducts(Graph& graph) : graph_(graph) {}

  void visit(Block& block) {
    for (Node& node : std::exchange(block.nodes, {})) {
      for (Block& inner : node.blocks) visit(inner);
      const bool views_windows = is_view(node) && windows_.contains(node.tensor("x"));
      if (views_windows || node.is(unfold_op)) windows_.insert(node.results.begin(), node.results.end());
      if (views_windows && node.is(reshape_op)) reshaped_from_[node.results[0]] = node.tensor("x");
      if (node.is(matmul_op) && !node.get<bool>("transpose_a") && reshaped_from_.contains(node.tensor("a")))
        rewrite(node, block);
      block.nodes.push_back(std::move(node));
    }
  }

  bool has_rewritten = false;

 private:
  /// How many of the last extents multiply to `depth`, or 0.
  [[nodiscard]] std::int64_t count_depth_dims(const Extents& extents, Expr depth) const {
    Expr product = graph_.exprs.constant(1);
    for (std::int64_t count = 1; count <= std::ssize(extents); ++count) {
      product = graph_.exprs.mul(product, extents.end()[-count].valid);
      if (product == depth) return count;
    }
    return 0;
  }

  /// The leading dims still take the shape that the product gives them.
  void rewrite(Node& product, Block& block) {
    const ValueId windows = reshaped_from_.at(product.tensor("a"));
    const Extents given = graph_[windows].extents;
    Extents shape = graph_[product.tensor("a")].extents;
    const std::int64_t depth_dims = count_depth_dims(given, shape.back().valid);
    const std::int64_t step_rank = graph_[product.results[0]].rank() - 1 + depth_dims;
    if (depth_dims == 0 || step_rank > max_step_rank) return;
    shape.pop_back();
    shape.insert(shape.end(), given.end() - depth_dims, given.end());

    const ValueId a = graph_.add({.dtype = graph_[windows].dtype, .extents = shape});
    block.nodes.push_back({.op = &reshape_op,
                           .args = {windows, shape, shape},
                           .results = {a},
                           .where = product.where,
                           .context = product.context});
    product.args = {a, product.arg("b"), false, product.arg("transpose_b"), product.arg("alpha"), depth_dims};
    product.op = &windowed_matmul_op;
    has_rewritten = true;
  }

  Graph& graph_;
  std::set<ValueId> windows_;  ///< The views that come from an `unfold`.
  std::map<ValueId, ValueId> reshaped_from_;
};

}  // namespace

Graph multiply_windows_in_place(Graph graph) {
  WindowedProducts products(graph);
  products.visit(graph.body);
  if (!products.has_rewritten) return graph;
  return remove_dead_code(std::move(graph));
}

}  // namespace tilery::detail

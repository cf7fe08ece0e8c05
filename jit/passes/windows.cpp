#include "jit/passes/windows.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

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
      if (node.is(mul_op) && is_reshaped(node.arg("a"))) weighted_.emplace(node.results[0], node);
      if (node.is(matmul_op) && !node.get<bool>("transpose_a") && is_reshaped(node.arg("a")))
        rewrite_matmul(node, block);
      if (node.is(sum_op) && weighted_.contains(node.tensor("x"))) rewrite_sum(node, block);
      block.nodes.push_back(std::move(node));
    }
  }

  bool has_rewritten = false;

 private:
  [[nodiscard]] bool is_reshaped(const Argument& operand) const {
    return std::holds_alternative<ValueId>(operand) && reshaped_from_.contains(std::get<ValueId>(operand));
  }

  /// How many of the last dims of the windows make up the last dim of `reshaped`. 0 if none do, or if they are too many
  /// for the step that gives `result`.
  [[nodiscard]] std::int64_t count_depth_dims(ValueId reshaped, ValueId result) const {
    const Extents& extents = graph_[reshaped_from_.at(reshaped)].extents;
    const std::int64_t most = std::min<std::int64_t>(std::ssize(extents), max_step_rank + 1 - graph_[result].rank());
    Expr product = graph_.exprs.constant(1);
    for (std::int64_t count = 1; count <= most; ++count) {
      product = graph_.exprs.mul(product, extents.end()[-count].valid);
      if (product == graph_[reshaped].extents.back().valid) return count;
    }
    return 0;
  }

  /// The same as `reshaped`, but its last dim stays as the `count` dims that it was made of.
  ValueId append_windows(ValueId reshaped, std::int64_t count, const Node& user, Block& block) {
    const ValueId windows = reshaped_from_.at(reshaped);
    Extents shape = graph_[reshaped].extents;
    shape.pop_back();
    shape.insert(shape.end(), graph_[windows].extents.end() - count, graph_[windows].extents.end());
    has_rewritten = true;
    return append(reshape_op, {windows, shape, shape}, {graph_[windows].dtype, shape}, user, block);
  }

  ValueId append(const OpSignature& op, std::vector<Argument> args, Value type, const Node& user, Block& block) {
    const ValueId result = graph_.add(std::move(type));
    block.nodes.push_back(
        {.op = &op, .args = std::move(args), .results = {result}, .where = user.where, .context = user.context});
    return result;
  }

  void rewrite_matmul(Node& product, Block& block) {
    const std::int64_t count = count_depth_dims(product.tensor("a"), product.results[0]);
    if (count == 0) return;
    const ValueId a = append_windows(product.tensor("a"), count, product, block);
    product.args = {a, product.arg("b"), count, false, product.arg("transpose_b"), product.arg("alpha")};
    product.op = &windowed_matmul_op;
  }

  /// Whether both are f32 with the same two last dims, and `weights` is the same along the dim before those.
  [[nodiscard]] bool is_depthwise(const Value& windows, const Value& weights) const {
    if (windows.dtype != f32 || weights.dtype != f32 || windows.rank() < 3 || weights.rank() < 3) return false;
    const auto agree = [&](int back) { return windows.extents.end()[back].valid == weights.extents.end()[back].valid; };
    return agree(-1) && agree(-2) && graph_.exprs.is(weights.extents.end()[-3].valid, 1);
  }

  /// The sum becomes a reshape, which adds the dim that it keeps.
  void rewrite_sum(Node& sum, Block& block) {
    const Node& product = weighted_.at(sum.tensor("x"));
    const Extents kept = graph_[sum.results[0]].extents;
    const bool is_along_last = sum.get<std::vector<std::int64_t>>("dim") == std::vector{std::ssize(kept) - 1};
    if (!is_along_last || !std::holds_alternative<ValueId>(product.arg("b"))) return;
    const std::int64_t count = count_depth_dims(product.tensor("a"), sum.results[0]);
    if (count == 0 || !is_depthwise(graph_[product.tensor("a")], graph_[product.tensor("b")])) return;
    const ValueId a = append_windows(product.tensor("a"), count, sum, block);
    const Value type{f32, {kept.begin(), kept.end() - 1}};
    sum.args = {append(depthwise_product_op, {a, product.arg("b"), count}, type, sum, block), kept, kept};
    sum.op = &reshape_op;
  }

  Graph& graph_;
  std::set<ValueId> windows_;  ///< The views that come from an `unfold`.
  std::map<ValueId, ValueId> reshaped_from_;
  std::map<ValueId, Node> weighted_;  ///< The elementwise products of reshaped windows, by their results.
};

}  // namespace

Graph multiply_windows_in_place(Graph graph) {
  WindowedProducts products(graph);
  products.visit(graph.body);
  if (!products.has_rewritten) return graph;
  return remove_dead_code(std::move(graph));
}

}  // namespace tilery::detail

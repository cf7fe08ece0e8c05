#include "jit/passes/group_scales.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/destinations.hpp"
#include "jit/lower/group_scaled_op.hpp"
#include "jit/matmul/quantized/layout.hpp"
#include "jit/passes/simplify.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail {
namespace {

/// The right operand of a product, taken apart.
struct ScaledCodes {
  ValueId flat = ValueId::none;     ///< The weights as a matrix.
  ValueId grouped = ValueId::none;  ///< The same, with k as groups and then their members.
  bool is_transposed = false;
  int member_dim = 0;
  ValueId codes = ValueId::none;
  Argument scale{}, offset{};
  bool subtracts = false, offsets_last = false;
};

class GroupScaleFinder {
 public:
  explicit GroupScaleFinder(const Graph& graph) : graph_(graph), producers_(graph.values.size()) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.results.size() == 1) producers_[index_of(node.results[0])] = &node;
      if (!node.is(matmul_op)) return;
      if (const std::optional<ScaledCodes> match = take_apart(node)) found.emplace(node.results[0], *match);
    });
  }

  std::map<ValueId, ScaledCodes> found;  ///< By the result of the product.

 private:
  [[nodiscard]] const Node* made_by(ValueId id, const OpSignature& op) const {
    const Node* node = producers_[index_of(id)];
    return node != nullptr && node->is(op) ? node : nullptr;
  }

  [[nodiscard]] std::optional<ScaledCodes> take_apart(const Node& product) const {
    ScaledCodes match{.flat = product.tensor("b"), .is_transposed = product.get<bool>("transpose_b")};
    if (const Node* swap = swap_of_last_dims(match.flat)) {
      match.flat = swap->tensor("x");
      match.is_transposed = !match.is_transposed;
    }
    const Node* reshape = made_by(match.flat, reshape_op);
    if (reshape == nullptr) return std::nullopt;
    match.grouped = reshape->tensor("x");
    match.member_dim = graph_[match.flat].rank() - (match.is_transposed ? 0 : 1);
    if (!splits_k(match)) return std::nullopt;

    ValueId rest = peel_offset(match.grouped, match);
    match.offsets_last = rest != match.grouped;
    const ValueId scaled = std::exchange(rest, peel(rest, mul_op, match, match.scale));
    if (rest == scaled) return std::nullopt;
    if (!match.offsets_last) rest = peel_offset(rest, match);
    match.codes = bytes_behind(rest);
    return match.codes != ValueId::none ? std::optional(match) : std::nullopt;
  }

  [[nodiscard]] const Node* swap_of_last_dims(ValueId id) const {
    const Node* node = made_by(id, transpose_op) != nullptr ? made_by(id, transpose_op) : made_by(id, permute_op);
    if (node == nullptr) return nullptr;
    std::vector<std::int64_t> order = order_of_dims(graph_, *node);
    std::swap(order.back(), order.end()[-2]);
    return std::ranges::is_sorted(order) ? node : nullptr;
  }

  [[nodiscard]] bool splits_k(const ScaledCodes& match) const {
    std::vector<Expr> flat = valid_extents(graph_[match.flat].extents),
                      grouped = valid_extents(graph_[match.grouped].extents);
    if (grouped.size() != flat.size() + 1) return false;
    const std::int64_t size = graph_.exprs.as_constant(grouped[match.member_dim]).value_or(0);
    flat.erase(flat.begin() + match.member_dim - 1);
    grouped.erase(grouped.begin() + match.member_dim - 1, grouped.begin() + match.member_dim + 1);
    return flat == grouped && size > 0 && size % quantized::step_values == 0;
  }

  [[nodiscard]] bool is_same_within_groups(const Argument& operand, const ScaledCodes& match) const {
    const auto* id = std::get_if<ValueId>(&operand);
    if (id == nullptr) return is_literal(operand);
    const int dim = match.member_dim + graph_[*id].rank() - graph_[match.grouped].rank();
    return dim < 0 || graph_.exprs.is(graph_[*id].extents[dim].valid, 1);
  }

  /// If `id` is the float `op` of all weights and a term for each group, takes that term and gives those weights.
  ValueId peel(ValueId id, const OpSignature& op, const ScaledCodes& match, Argument& term) const {
    const Node* node = made_by(id, op);
    if (node == nullptr || !is_float(graph_[id].dtype)) return id;
    for (const std::size_t side : {0, 1}) {
      const auto* weights = std::get_if<ValueId>(&node->args[side]);
      if (weights == nullptr || (side == 1 && op == sub_op) || !is_same_within_groups(node->args[1 - side], match))
        continue;
      if (valid_extents(graph_[*weights].extents) != valid_extents(graph_[id].extents)) continue;
      term = node->args[1 - side];
      return *weights;
    }
    return id;
  }

  ValueId peel_offset(ValueId id, ScaledCodes& match) const {
    match.subtracts = made_by(id, sub_op) != nullptr;
    return peel(id, match.subtracts ? sub_op : add_op, match, match.offset);
  }

  /// Every float dtype holds a byte exactly.
  [[nodiscard]] ValueId bytes_behind(ValueId id) const {
    while (is_float(graph_[id].dtype)) {
      const Node* node = made_by(id, cast_op) != nullptr ? made_by(id, cast_op) : made_by(id, reshape_op);
      if (node == nullptr) break;
      id = node->tensor("x");
    }
    return is_byte_integer(graph_[id].dtype) ? id : ValueId::none;
  }

  const Graph& graph_;
  std::vector<const Node*> producers_;
};

class GroupScaleFuser {
 public:
  GroupScaleFuser(Graph& graph, const std::map<ValueId, ScaledCodes>& found)
      : graph_(graph), found_(found), trace_(graph) {}

  void visit(Block& block) {
    builder_.open_block(true);
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) visit(inner);
      if (node.is(matmul_op) && found_.contains(node.results[0])) {
        replace(node, found_.at(node.results[0]));
      } else {
        builder_.block().nodes.push_back(std::move(node));
      }
    }
    block.nodes = builder_.close_block().nodes;
  }

 private:
  void replace(const Node& node, const ScaledCodes& match) {
    builder_.context = graph_.contexts[node.context];
    builder_.call_site = node.where;
    builder_.callee = node.op->name;
    const Value type = graph_[node.results[0]], flat = graph_[match.flat];
    const std::int64_t size = *graph_.exprs.as_constant(graph_[match.grouped].extents[match.member_dim].valid);
    const ValueId codes = trace_.read(reshaped(trace_.wrap(match.codes, {}), flat.extents).binding(), {});
    Tensor y = append_unchecked(group_scaled_matmul_op, Arguments(node).tensor("a"),
                                {codes, node.arg("transpose_a"), match.is_transposed, per_group(match.scale, match),
                                 per_group(match.offset, match), size, match.subtracts, match.offsets_last},
                                type);
    if (const double alpha = real_value(node.arg("alpha")); alpha != 1) y = y * alpha;
    builder_.append({.op = &expand_op, .args = {trace_.read(y.binding(), {}), type.extents}, .results = node.results});
  }

  /// The term as floats, without the dim of a group's members.
  Argument per_group(const Argument& term, const ScaledCodes& match) {
    if (std::holds_alternative<std::monostate>(term)) return term;
    const auto* id = std::get_if<ValueId>(&term);
    if (id == nullptr) return trace_.read(full({}, real_value(term), {.dtype = f32}).binding(), {});
    Tensor values = trace_.wrap(*id, {});
    if (!is_float(values.dtype())) values = cast(values, f32);
    if (const int dim = match.member_dim + values.rank() - graph_[match.grouped].rank(); dim >= 0)
      values = squeeze(values, dim);
    return trace_.read(values.binding(), {});
  }

  Graph& graph_;
  const std::map<ValueId, ScaledCodes>& found_;
  Trace trace_;
  Builder& builder_ = trace_.builder;
};

}  // namespace

Graph fuse_group_scales(Graph graph) {
  const std::map<ValueId, ScaledCodes> found = GroupScaleFinder(graph).found;
  if (found.empty()) return graph;
  GroupScaleFuser(graph, found).visit(graph.body);
  return remove_dead_code(std::move(graph));
}

}  // namespace tilery::detail

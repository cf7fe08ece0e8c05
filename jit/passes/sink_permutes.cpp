#include "jit/passes/sink_permutes.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "dsl/builder.hpp"
#include "dsl/primitives.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/destinations.hpp"
#include "jit/lower/op_table.hpp"

namespace tilery::detail {
namespace {

/// For each dim of a result, the dim that it was.
using Order = std::vector<std::int64_t>;

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (std::int64_t dim = 0; dim < std::ssize(order); ++dim) inverse[order[dim]] = dim;
  return inverse;
}

template <class Item>
std::vector<Item> in_order(const std::vector<Item>& items, const Order& order) {
  std::vector<Item> ordered;
  for (const std::int64_t dim : order) ordered.push_back(items[dim]);
  return ordered;
}

class PermuteSinker {
 public:
  explicit PermuteSinker(Graph& graph) : graph_(graph) {
    for_each_node(graph.body, [&](const Node& node) { for_each_input(node, [&](ValueId id) { ++uses_[id]; }); });
  }

  void visit(Block& block) {
    // No step reaches across the edge of a block.
    fresh_.clear();
    for (Node& node : std::exchange(block.nodes, {})) {
      for (Block& inner : node.blocks) visit(inner);
      nodes_ = &block.nodes;
      if (node.is(permute_op) || node.is(transpose_op)) {
        permute(node, node.tensor("x"), order_of_dims(graph_, node));
      } else if (const Permuted* leader = find_leader(node)) {
        sink_past(node, Order(leader->order));
      } else {
        append(std::move(node));
      }
    }
    fresh_.clear();
  }

 private:
  struct Permuted {
    ValueId source;
    Order order;
  };

  [[nodiscard]] const Permuted* find_permuted(ValueId id) const {
    const auto found = permuted_.find(id);
    return found != permuted_.end() ? &found->second : nullptr;
  }

  /// Whether the order moves nothing but dims of extent 1.
  [[nodiscard]] bool keeps_order(const Extents& extents, Order order) const {
    std::erase_if(order, [&](std::int64_t dim) { return graph_.exprs.is(extents[dim].valid, 1); });
    return std::ranges::is_sorted(order);
  }

  [[nodiscard]] bool is_fresh(ValueId id) const {
    const auto uses = uses_.find(id);
    return fresh_.contains(id) && (uses == uses_.end() || uses->second == 1);
  }

  void append(Node node) {
    const bool computes = node.op->kind != OpKind::structure && !is_view(node);
    const bool passes_on =
        is_view(node) && !node.is(unfold_op) && node.results.size() == 1 && is_fresh(node.tensor("x")) &&
        squeezed(graph_.exprs, graph_[node.tensor("x")].extents) ==
            squeezed(graph_.exprs, graph_[node.results[0]].extents) &&
        (!node.is(permute_op) || keeps_order(graph_[node.tensor("x")].extents, node.get<Order>("dims")));
    if (computes || passes_on) fresh_.insert(node.results.begin(), node.results.end());
    nodes_->push_back(std::move(node));
  }

  /// Appends a view that serves `user`.
  ValueId append_view(const Node& user, const OpSignature& op, std::vector<Argument> args, ValueId result) {
    append({.op = &op, .args = std::move(args), .results = {result}, .where = user.where, .context = user.context});
    return result;
  }

  /// Defines the result of `node` as `x` in that order.
  void permute(const Node& node, ValueId x, Order order) {
    const ValueId result = node.results[0];
    if (const Permuted* earlier = find_permuted(x))
      std::tie(x, order) = std::pair(earlier->source, in_order(earlier->order, order));
    if (std::ranges::is_sorted(order)) {
      append_view(node, expand_op, {x, graph_[result].extents}, result);
    } else {
      append_view(node, permute_op, {x, order}, result);
      permuted_[result] = {x, std::move(order)};
    }
  }

  /// The extents of an operand, with the dims in front that broadcasting adds.
  [[nodiscard]] Extents at_rank(ValueId id, std::size_t rank) const {
    Extents extents = graph_[id].extents;
    extents.insert(extents.begin(), rank - extents.size(), graph_.extent(1));
    return extents;
  }

  /// The operand in whose order the node should work, if there is one.
  [[nodiscard]] const Permuted* find_leader(const Node& node) const {
    if (node.op->kind != OpKind::elementwise && !node.is(pad_op)) return nullptr;
    const std::vector<ValueId> inputs = node.inputs();
    const std::vector<Expr> extents = valid_extents(graph_[node.results[0]].extents);
    const auto leads = [&](ValueId id) {
      const Permuted* permuted = find_permuted(id);
      return permuted != nullptr && is_fresh(permuted->source) &&
             !keeps_order(graph_[permuted->source].extents, permuted->order) &&
             (node.is(pad_op) || valid_extents(graph_[id].extents) == extents);
    };
    const auto first = std::ranges::find_if(inputs, leads);
    if (first == inputs.end()) return nullptr;
    const Permuted* leader = find_permuted(*first);
    const auto follows = [&](ValueId id) {
      const Permuted* permuted = find_permuted(id);
      return (permuted != nullptr && permuted->order == leader->order) ||
             keeps_order(at_rank(id, extents.size()), inverse_of(leader->order));
    };
    return std::ranges::all_of(inputs, follows) ? leader : nullptr;
  }

  /// The operand that `order` would turn into `id`.
  ValueId before(const Node& user, ValueId id, const Order& order) {
    if (const Permuted* permuted = find_permuted(id); permuted != nullptr && permuted->order == order)
      return permuted->source;
    if (graph_[id].rank() == 0) return id;  // Its rank matters to promotion.
    const Extents shape = in_order(at_rank(id, order.size()), inverse_of(order));
    return append_view(user, reshape_op, {id, shape, shape}, graph_.add({.dtype = graph_[id].dtype, .extents = shape}));
  }

  /// `pads` has a pair for some of the last dims, the last first.
  [[nodiscard]] Extents pads_before(Extents pads, const Order& order) const {
    const std::size_t last = order.size() - 1;
    pads.resize(2 * order.size(), graph_.extent(0));
    Extents moved = pads;
    for (std::size_t dim = 0; dim <= last; ++dim)
      std::copy_n(&pads[2 * (last - dim)], 2, &moved[2 * (last - order[dim])]);
    return moved;
  }

  void sink_past(const Node& node, const Order& order) {
    Node early = node;
    for_each_input(early, [&](ValueId& id) { id = before(node, id, order); });
    if (node.is(pad_op)) early.arg("pads") = pads_before(node.get<Extents>("pads"), order);
    const Value result = graph_[node.results[0]];
    const ValueId source = graph_.add({.dtype = result.dtype, .extents = in_order(result.extents, inverse_of(order))});
    early.results = {source};
    append(std::move(early));
    permute(node, source, order);
  }

  Graph& graph_;
  std::vector<Node>* nodes_ = nullptr;
  std::map<ValueId, int> uses_;  ///< In the graph as it came.
  std::set<ValueId> fresh_;      ///< The values that a step of this block computes.
  std::map<ValueId, Permuted> permuted_;
};

}  // namespace

Graph sink_permutes(Graph graph) {
  PermuteSinker(graph).visit(graph.body);
  return graph;
}

}  // namespace tilery::detail

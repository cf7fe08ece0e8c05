#include "jit/lower/destinations.hpp"

#include <vector>

#include "dsl/builder.hpp"
#include "dsl/shapes.hpp"
#include "dsl/structure.hpp"
#include "jit/passes/walk.hpp"

namespace tilery::detail {
namespace {

/// The top level of a graph, by positions of its nodes.
class Outline {
 public:
  explicit Outline(Graph& graph)
      : graph_(graph), makers_(graph.values.size()), first_use_(graph.values.size(), -1), last_use_(first_use_) {
    for (const Node& node : graph.body.nodes) {
      for (const ValueId result : node.results) makers_[index_of(result)] = &node;
      for_each_use(node, [&](ValueId id) {
        if (first_use_[index_of(id)] < 0) first_use_[index_of(id)] = position_of(node);
        last_use_[index_of(id)] = position_of(node);
      });
    }
  }

  [[nodiscard]] bool is_first_use(const Node& node, ValueId id) const {
    return first_use_[index_of(id)] == position_of(node);
  }

  /// Whether a store or window takes all of its memory, and one to one from its value.
  [[nodiscard]] bool is_whole(const Node& access, ValueId value) const {
    const Box box = box_of(access);
    for (const Expr offset : box.offsets) {
      if (!graph_.exprs.is(offset, 0)) return false;
    }
    return valid_extents(box.extents) == valid_extents(graph_[access.tensor("x")].extents) &&
           count_of(value) == count_of(access.tensor("x"));
  }

  /// The value or scratch memory that has the elements of `id` in the same order, or none.
  [[nodiscard]] ValueId origin_of(ValueId id) const {
    const Node* maker = makers_[index_of(id)];
    if (maker == nullptr) return ValueId::none;
    if (maker->is(reshape_op) || maker->is(squeeze_op) || maker->is(unsqueeze_op)) return maker->tensor("x");
    if (maker->is(expand_op) && count_of(id) == count_of(maker->tensor("x"))) return maker->tensor("x");
    if (!maker->is(window_op) || !is_whole(*maker, id)) return ValueId::none;
    const ValueId base = maker->tensor("x");
    return !graph_[base].is_memory || last_use_[index_of(base)] == position_of(*maker) ? base : ValueId::none;
  }

  /// Whether the rules that make `id` fit its destination are known before it is computed.
  [[nodiscard]] bool has_count(ValueId id, const View& destination) const {
    return count_of(id) == graph_.exprs.product(destination.extents());
  }

 private:
  [[nodiscard]] int position_of(const Node& node) const { return static_cast<int>(&node - graph_.body.nodes.data()); }
  [[nodiscard]] Expr count_of(ValueId id) const { return graph_.exprs.product(valid_extents(graph_[id].extents)); }

  Graph& graph_;
  std::vector<const Node*> makers_;
  std::vector<int> first_use_, last_use_;
};

}  // namespace

Destinations::Destinations(const Plan& plan) {
  Graph& graph = *plan.graph;
  const Outline outline(graph);
  const auto send = [&](ValueId id, const View& target) {
    for (; id != ValueId::none && outline.has_count(id, target); id = outline.origin_of(id)) {
      buffers_.emplace(id, target.buffer);
    }
  };
  for (std::size_t i = 0; i < plan.results().size(); ++i) send(graph.body.tensor_yields[i], plan.results()[i]);

  std::map<ValueId, const View*> dense_arguments;
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    const View& view = plan.arguments[i];
    if (view.is_same_as(dense_view(graph.exprs, view.buffer, view.dtype, view.extents()))) {
      dense_arguments[graph.parameters[i].value] = &view;
    }
  }
  for (const Node& node : graph.body.nodes) {
    if (!node.is(store_op) || !dense_arguments.contains(node.tensor("x"))) continue;
    const ValueId memory = node.tensor("x"), value = node.tensor("value");
    if (outline.is_first_use(node, memory) && outline.is_whole(node, value)) send(value, *dense_arguments[memory]);
  }
}

BufferId Destinations::take(ValueId id) {
  const auto entry = buffers_.find(id);
  return entry != buffers_.end() && taken_.insert(entry->second).second ? entry->second : BufferId::none;
}

}  // namespace tilery::detail

// Ways through a graph that the passes share.
#pragma once

#include <cstddef>
#include <type_traits>
#include <variant>
#include <vector>

#include "dsl/graph.hpp"
#include "dsl/structure.hpp"

namespace tilery::detail {

/// Where an id's entry lies in a table.
template <class Id>
requires std::is_enum_v<Id>
constexpr std::size_t index_of(Id id) { return static_cast<std::size_t>(id); }

/// Whether it is a check that fails whenever it runs, so that the rest of its block never does.
[[nodiscard]] inline bool is_failing_check(const Graph& graph, const Node& node) {
  return node.is(check_op) && graph.exprs.is(node.get<Extent>("condition").valid, 0);
}

/// Visits the nodes of a block and of the blocks in it, in the order of the text.
template <class AnyBlock, class Visit>
void for_each_node(AnyBlock& block, const Visit& visit) {
  for (auto& node : block.nodes) {
    visit(node);
    for (auto& inner : node.blocks) for_each_node(inner, visit);
  }
}

[[nodiscard]] inline bool has_effect(const Node& node) { return node.op->effect != nullptr; }

/// The first op with an effect in a block or in the blocks within it, or null.
[[nodiscard]] inline const Node* first_effect_in(const Block& block) {
  const Node* first = nullptr;
  for_each_node(block, [&](const Node& node) {
    if (first == nullptr && has_effect(node)) first = &node;
  });
  return first;
}

/// Visits each tensor that a node's arguments name. `visit` may change it if the node is not const.
template <class AnyNode, class Visit>
void for_each_input(AnyNode& node, const Visit& visit) {
  for (auto& argument : node.args) {
    if (auto* one = std::get_if<ValueId>(&argument)) visit(*one);
    if (auto* many = std::get_if<std::vector<ValueId>>(&argument)) {
      for (auto& id : *many) visit(id);
    }
  }
}

/// The same, and also each tensor that its blocks read or yield.
template <class Visit>
void for_each_use(const Node& node, const Visit& visit) {
  for_each_input(node, visit);
  for (const Block& block : node.blocks) {
    for (const Node& inner : block.nodes) for_each_use(inner, visit);
    for (const ValueId yield : block.tensor_yields) visit(yield);
  }
}

}  // namespace tilery::detail

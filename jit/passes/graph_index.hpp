#pragma once

#include <map>
#include <variant>

#include "dsl/graph.hpp"
#include "dsl/structure.hpp"

namespace tilery::detail {

/// Where each value comes from, and how often it is used.
class GraphIndex {
 public:
  struct Entry {
    const Block* block = nullptr;
    const Node* producer = nullptr;
    int uses = 0;
    Role role = Role::undeclared;  ///< Of a parameter.
  };

  explicit GraphIndex(const Graph& indexed) : graph(indexed) {
    for (const Parameter& parameter : graph.parameters) entries_[parameter.value].role = parameter.role;
    add(graph.body);
  }

  [[nodiscard]] Entry operator[](const Argument& argument) const {
    const auto* id = std::get_if<ValueId>(&argument);
    const auto found = id != nullptr ? entries_.find(*id) : entries_.end();
    return found != entries_.end() ? found->second : Entry{};
  }

  /// The node that reads `argument` from a parameter of that role, or null.
  [[nodiscard]] const Node* window_on(Role role, const Argument& argument) const {
    const Node* node = (*this)[argument].producer;
    return node != nullptr && node->is(window_op) && (*this)[node->arg("x")].role == role ? node : nullptr;
  }

  /// Each use of a parameter reads it anew, and gets the same if the kernel cannot store to it.
  [[nodiscard]] bool are_same(const Argument& a, const Argument& b) const {
    const auto read_alike = [&](Role role) {
      const Node *first = window_on(role, a), *second = window_on(role, b);
      return first != nullptr && second != nullptr && first->args == second->args;
    };
    return a == b || read_alike(Role::input) || read_alike(Role::constant);
  }

  const Graph& graph;

 private:
  void add(const Block& block) {
    for (const Node& node : block.nodes) {
      for (const ValueId input : node.inputs()) ++entries_[input].uses;
      for (const Block& inner : node.blocks) add(inner);
      for (const ValueId result : node.results) entries_[result] = {.block = &block, .producer = &node};
    }
    for (const ValueId yielded : block.tensor_yields) ++entries_[yielded].uses;
  }

  std::map<ValueId, Entry> entries_;
};

}  // namespace tilery::detail

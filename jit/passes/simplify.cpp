#include "jit/passes/simplify.hpp"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"

namespace tilery::detail {
namespace {

/// Bytes that are equal for nodes that compute the same.
struct NodeKey {
  template <class Plain>
  void operator()(const Plain& plain) {
    bytes.append(reinterpret_cast<const char*>(&plain), sizeof plain);
  }
  void operator()(std::monostate /*none*/) {}
  void operator()(const Extent& extent) {
    (*this)(extent.valid);
    (*this)(extent.bound);
  }
  void operator()(const std::string& word) {
    (*this)(word.size());
    bytes += word;
  }
  template <class Item>
  void operator()(const std::vector<Item>& items) {
    (*this)(items.size());
    for (const Item& item : items) (*this)(item);
  }

  std::string bytes;
};

class ValueSharing {
 public:
  explicit ValueSharing(Graph& graph) : graph_(graph), first_equal_(graph.values.size()), stores_(graph.values.size()) {
    for (std::size_t id = 0; id < first_equal_.size(); ++id) first_equal_[id] = static_cast<ValueId>(id);
  }

  void visit(Block& block) {
    std::vector<std::string> own_keys;
    for (Node& node : std::exchange(block.nodes, {})) {
      for_each_input(node, [&](ValueId& id) { id = first_equal_[index_of(id)]; });
      visit_effects(node);
      if (is_shareable(node)) {
        const auto [earlier, is_new] = known_.try_emplace(key_of(node), node.results);
        if (is_new) own_keys.push_back(earlier->first);
        for (std::size_t i = 0; i < node.results.size(); ++i) {
          first_equal_[index_of(node.results[i])] = earlier->second[i];
        }
        if (!is_new) continue;
      }
      block.nodes.push_back(std::move(node));
    }
    for (ValueId& yield : block.tensor_yields) yield = first_equal_[index_of(yield)];
    for (const std::string& key : own_keys) known_.erase(key);
  }

 private:
  static bool is_shareable(const Node& node) {
    if (has_effect(node)) return false;
    return node.op->kind != OpKind::structure || node.is(window_op) || node.is(check_op);
  }

  void note_store(const Node& node) {
    if (node.is(store_op)) ++stores_[index_of(node.tensor("x"))];
  }

  void visit_effects(Node& node) {
    note_store(node);
    // A store late in a loop's body comes before the reads of the next iteration.
    if (node.is(loop_op)) for_each_node(node.blocks[0], [&](const Node& inner) { note_store(inner); });
    for (Block& block : node.blocks) visit(block);
  }

  [[nodiscard]] std::string key_of(const Node& node) const {
    NodeKey key;
    key(node.op->name.data());
    if (node.is(check_op)) {
      key(node.get<Extent>("condition").valid);
      return key.bytes;
    }
    for (const Argument& argument : node.args) {
      key(argument.index());
      std::visit(key, argument);
    }
    for (const ValueId result : node.results) key(graph_[result].extents);
    if (node.is(window_op)) key(stores_[index_of(node.tensor("x"))]);
    return key.bytes;
  }

  const Graph& graph_;
  std::vector<ValueId> first_equal_;
  std::vector<int> stores_;  ///< For each memory, the stores to it so far.
  std::unordered_map<std::string, std::vector<ValueId>> known_;
};

class DeadCode {
 public:
  explicit DeadCode(const Graph& graph) : graph_(graph), is_needed_(graph.values.size()) {
    for (const Parameter& parameter : graph.parameters) {
      if (parameter.role != Role::scalar) need(parameter.value);
    }
  }

  void visit(Block& block) {
    for (const ValueId yield : block.tensor_yields) need(yield);
    std::vector<Node> kept;
    for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
      if (!keep(*node)) continue;
      for_each_input(*node, [&](ValueId id) { need(id); });
      kept.push_back(std::move(*node));
    }
    std::reverse(kept.begin(), kept.end());
    block.nodes = std::move(kept);
  }

 private:
  void need(ValueId id) { is_needed_[index_of(id)] = true; }

  bool keep(Node& node) {
    if (has_effect(node)) return true;
    if (node.is(store_op)) return is_needed_[index_of(node.tensor("x"))];
    if (node.blocks.empty()) {
      const auto is_needed = [&](ValueId id) -> bool { return is_needed_[index_of(id)]; };
      return node.results.empty() || std::any_of(node.results.begin(), node.results.end(), is_needed);
    }
    // The next iteration may read what this one stores last.
    for_each_node(node.blocks[0], [&](const Node& inner) {
      if (node.is(loop_op) && inner.is(window_op) && graph_[inner.tensor("x")].is_memory) need(inner.tensor("x"));
    });
    bool does_work = !node.results.empty() || !node.symbols.empty();
    for (Block& block : node.blocks) {
      visit(block);
      does_work |= !block.nodes.empty();
    }
    return does_work;
  }

  const Graph& graph_;
  std::vector<bool> is_needed_;
};

}  // namespace

Graph simplify(Graph graph) {
  ValueSharing(graph).visit(graph.body);
  return remove_dead_code(std::move(graph));
}

Graph remove_dead_code(Graph graph) {
  DeadCode(graph).visit(graph.body);
  return graph;
}

}  // namespace tilery::detail

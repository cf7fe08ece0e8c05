#include "jit/passes/carried.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "dsl/builder.hpp"
#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"

namespace tilery::detail {
namespace {

/// A `store` of all of `memory`, or without a `value` a `window`, at the place of `loop`.
Node whole_access(Graph& graph, const Node& loop, ValueId memory, ValueId value = ValueId::none) {
  const Extents extents = graph[memory].extents;
  const std::vector<std::int64_t> none;
  Node node{.op = value == ValueId::none ? &window_op : &store_op,
            .args = {memory, Extents(extents.size(), graph.extent(0)), extents, none, none},
            .where = loop.where,
            .context = loop.context};
  if (value != ValueId::none) node.args.emplace_back(value);
  return node;
}

Node whole_window(Graph& graph, const Node& loop, ValueId memory, ValueId result) {
  Node node = whole_access(graph, loop, memory);
  node.results = {result};
  return node;
}

/// How many nodes of `body` must run before the next value may replace the old. An early store can join the step that
/// computes the value. It waits for the checks of the value's extents, which stand last.
std::size_t earliest_store(const Graph& graph, const Block& body, ValueId old_value, ValueId next_value) {
  if (valid_extents(graph[old_value].extents) != valid_extents(graph[next_value].extents)) return body.nodes.size();
  for (std::size_t count = body.nodes.size(); count > 0; --count) {
    const Node& node = body.nodes[count - 1];
    bool must_wait = std::find(node.results.begin(), node.results.end(), next_value) != node.results.end();
    for_each_use(node, [&](ValueId id) { must_wait |= id == old_value; });
    if (must_wait) return count;
  }
  return 0;
}

/// Appends the nodes that stand for `loop` to `nodes`.
void append_without_carried_tensors(Graph& graph, Node loop, std::vector<Node>& nodes) {
  Block& body = loop.blocks[0];
  const std::vector<ValueId> firsts = std::exchange(std::get<std::vector<ValueId>>(loop.arg("tensors")), {});
  std::vector<Node> new_body, afterwards;
  std::multimap<std::size_t, Node> updates;
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    const ValueId old_value = body.tensor_parameters[i], next_value = body.tensor_yields[i];
    const Value type = graph[old_value];
    const ValueId memory =
        graph.add({.dtype = type.dtype, .extents = type.extents, .is_memory = true, .name = carried_name});
    nodes.push_back({.op = &empty_op, .args = {type.extents, type.dtype}, .results = {memory}, .where = loop.where});
    nodes.push_back(whole_access(graph, loop, memory, firsts[i]));
    new_body.push_back(whole_window(graph, loop, memory, old_value));
    updates.emplace(earliest_store(graph, body, old_value, next_value), whole_access(graph, loop, memory, next_value));
    afterwards.push_back(whole_window(graph, loop, memory, loop.results[i]));
  }
  auto update = updates.begin();
  for (std::size_t count = 0; count <= body.nodes.size(); ++count) {
    for (; update != updates.end() && update->first == count; ++update) new_body.push_back(std::move(update->second));
    if (count < body.nodes.size()) new_body.push_back(std::move(body.nodes[count]));
  }
  body.nodes = std::move(new_body);
  body.tensor_parameters = body.tensor_yields = loop.results = {};
  nodes.push_back(std::move(loop));
  std::move(afterwards.begin(), afterwards.end(), std::back_inserter(nodes));
}

void carry_in_memory(Graph& graph, Block& block) {
  for (Node& node : std::exchange(block.nodes, {})) {
    for (Block& inner : node.blocks) carry_in_memory(graph, inner);
    if (node.is(loop_op) && !node.results.empty()) {
      append_without_carried_tensors(graph, std::move(node), block.nodes);
    } else {
      block.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace

Graph carry_tensors_in_memory(Graph graph) {
  carry_in_memory(graph, graph.body);
  return graph;
}

}  // namespace tilery::detail

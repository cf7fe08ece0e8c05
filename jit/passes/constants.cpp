#include "jit/passes/constants.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "dsl/builder.hpp"
#include "dsl/primitives.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/destinations.hpp"
#include "jit/lower/dim_order.hpp"
#include "jit/lower/op_table.hpp"
#include "jit/passes/simplify.hpp"

namespace tilery::detail {
namespace {

/// What a value is made from. A node's results are of the last kind that any of its inputs has, or a later one.
enum class Origin : std::uint8_t {
  literal,   ///< No parameter at all.
  constant,  ///< Constants, at no cost.
  folded,    ///< Constants, by work that is worth doing once.
  variable,
};

class ConstantWork {
 public:
  explicit ConstantWork(Graph& graph)
      : graph_(graph), origins_(graph.values.size(), Origin::variable), bytes_(graph.values.size()) {
    for (const Parameter& parameter : graph.parameters) {
      if (parameter.role != Role::constant || !is_static(graph[parameter.value].extents)) continue;
      origins_[index_of(parameter.value)] = Origin::constant;
      bytes_[index_of(parameter.value)] = size_in_bytes(parameter.value);
    }
    visit(graph.body, true);
  }

  std::vector<const Node*> nodes;   ///< Those whose results are not variable, in order.
  std::vector<const Node*> costly;  ///< Those of them that are folded, and not free.

 private:
  [[nodiscard]] Origin origin_of(ValueId id) const { return origins_[index_of(id)]; }

  [[nodiscard]] bool is_static(Extent extent) const { return graph_.exprs.as_constant(extent.valid).has_value(); }
  [[nodiscard]] bool is_static(const Extents& extents) const {
    return std::all_of(extents.begin(), extents.end(), [&](Extent extent) { return is_static(extent); });
  }
  [[nodiscard]] bool has_static_arguments(const Node& node) const {
    return std::all_of(node.args.begin(), node.args.end(), [&](const Argument& argument) {
      if (const auto* one = std::get_if<Extent>(&argument)) return is_static(*one);
      const auto* many = std::get_if<Extents>(&argument);
      return many == nullptr || is_static(*many);
    });
  }

  [[nodiscard]] double size_in_bytes(ValueId id) const {
    double bytes = size_of(graph_[id].dtype);
    for (const Extent& extent : graph_[id].extents)
      bytes *= static_cast<double>(*graph_.exprs.as_constant(extent.valid));
    return bytes;
  }

  void visit(const Block& block, bool always_runs) {
    for (const Node& node : block.nodes) {
      // The ops after it rely on rules that do not hold.
      if (is_failing_check(graph_, node)) return;
      for (const Block& inner : node.blocks) visit(inner, false);
      const bool is_pure = (node.op->kind != OpKind::structure && !has_effect(node)) || node.is(window_op);
      if (is_pure && has_static_arguments(node) && (always_runs || !can_fail(graph_, node))) classify(node);
    }
  }

  void classify(const Node& node) {
    Origin origin = Origin::literal;
    double input_bytes = 0;
    for_each_input(node, [&](ValueId id) {
      origin = std::max(origin, origin_of(id));
      input_bytes += bytes_[index_of(id)];
    });
    if (origin == Origin::variable) return;
    const bool is_free = (is_view(node) && !copies(node, input_bytes)) || origin == Origin::literal;
    if (!is_free && spreads_out(node, input_bytes)) return;
    for (const ValueId result : node.results) {
      origins_[index_of(result)] = is_free ? origin : Origin::folded;
      bytes_[index_of(result)] = is_free ? std::min(input_bytes, size_in_bytes(result)) : size_in_bytes(result);
    }
    nodes.push_back(&node);
    if (!is_free) costly.push_back(&node);
    if (node.is(permute_op) || node.is(transpose_op)) note_order(node);
  }

  void note_order(const Node& node) {
    View view = dense_view(graph_.exprs, BufferId::none, f32, valid_extents(graph_[node.tensor("x")].extents));
    const std::vector<std::int64_t> order = order_of_dims(graph_, node);
    reorder_dims(std::array{&view}, {order.begin(), order.end()});
    permuted_[node.results[0]] = std::move(view);
  }

  /// Whether it is a `reshape` that strides cannot follow, of no more elements than its constant has.
  [[nodiscard]] bool copies(const Node& node, double input_bytes) const {
    const auto view = permuted_.find(node.tensor("x"));
    return node.is(reshape_op) && view != permuted_.end() && size_in_bytes(node.results[0]) <= input_bytes &&
           !reshaped(graph_.exprs, view->second, valid_extents(graph_[node.results[0]].extents));
  }

  [[nodiscard]] bool spreads_out(const Node& node, double input_bytes) const {
    if (node.is(dequantize_op)) return true;
    const Extents& extents = graph_[node.results[0]].extents;
    const auto is_long = [&](Extent extent) { return !graph_.exprs.is(extent.valid, 1); };
    return node.op->kind == OpKind::elementwise && std::count_if(extents.begin(), extents.end(), is_long) > 1 &&
           size_in_bytes(node.results[0]) > input_bytes;
  }

  Graph& graph_;
  std::map<ValueId, View> permuted_;  ///< How each result of a `permute` lies, if its input is row-major.
  std::vector<Origin> origins_;
  std::vector<double> bytes_;  ///< Of the memory behind each value that is not variable.
};

/// Where a value that has a parameter was computed, reads that parameter.
void read_from_parameters(Graph& graph, Block& block, const std::map<ValueId, ValueId>& parameters) {
  Builder builder(graph);
  for (Node& node : std::exchange(block.nodes, {})) {
    for (Block& inner : node.blocks) read_from_parameters(graph, inner, parameters);
    if (node.results.empty() || !parameters.contains(node.results[0])) {
      block.nodes.push_back(std::move(node));
      continue;
    }
    for (const ValueId result : node.results) {
      builder.window(parameters.at(result), builder.whole(result), node.where);
      block.nodes.emplace_back(std::move(builder.block().nodes.back())).results = {result};
    }
  }
}

}  // namespace

ConstantSplit split_off_constant_work(Graph graph) {
  const ConstantWork work(graph);
  std::map<ValueId, ValueId> parameters;
  for (const Node* node : work.costly) {
    for (const ValueId result : node->results) {
      parameters[result] =
          graph.add({.dtype = graph[result].dtype, .extents = graph[result].extents, .is_memory = true});
    }
  }
  if (parameters.empty()) return {std::nullopt, std::move(graph)};

  Graph prelude = graph;
  prelude.body = {};
  for (const Node* node : work.nodes) prelude.body.nodes.push_back(*node);

  read_from_parameters(graph, graph.body, parameters);
  graph = remove_dead_code(std::move(graph));
  for_each_node(graph.body, [&](const Node& node) {
    if (!node.is(window_op) || !parameters.contains(node.results[0])) return;
    const std::string name = message("folded{}", prelude.body.tensor_yields.size());
    graph[node.tensor("x")].name = name;
    graph.parameters.push_back({.name = name, .role = Role::constant, .value = node.tensor("x")});
    prelude.body.tensor_yields.push_back(node.results[0]);
  });
  return {remove_dead_code(std::move(prelude)), std::move(graph)};
}

}  // namespace tilery::detail

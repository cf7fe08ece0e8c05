#include "jit/passes/join_products.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/graph/walk.hpp"
#include "jit/passes/graph_index.hpp"

namespace tilery::detail {
namespace {

using Siblings = std::vector<const Node*>;

/// Finds the products to join.
class SiblingProducts {
 public:
  explicit SiblingProducts(const Graph& graph) : graph_(graph), index_(graph) {
    for (const Node& node : graph.body.nodes) {
      if (is_failing_check(graph, node)) break;
      if (reads_weight(node)) weights_.insert(node.results[0]);
      if (node.is(matmul_op) && has_constant_weights(node) && is_small(node)) add(node);
    }
  }

  /// Whether it gives a fixed part of a constant, so that it can run at any time.
  [[nodiscard]] bool is_weight(const Node& node) const { return !node.results.empty() && is_weight(node.results[0]); }

  /// By their first product.
  [[nodiscard]] std::map<const Node*, Siblings> groups() const {
    std::map<const Node*, Siblings> found;
    for (const auto& [input, group] : by_input_) {
      if (group.size() > 1) found.emplace(group[0], group);
    }
    return found;
  }

 private:
  [[nodiscard]] bool is_weight(ValueId id) const { return weights_.contains(id); }

  [[nodiscard]] bool is_static(const Extents& extents) const {
    return std::ranges::all_of(extents, [&](Extent e) { return graph_.exprs.as_constant(e.valid).has_value(); });
  }

  [[nodiscard]] bool reads_weight(const Node& node) const {
    if (node.is(transpose_op) || node.is(permute_op)) return is_weight(node.tensor("x"));
    return node.is(window_op) && index_[node.arg("x")].role == Role::constant &&
           is_static(graph_[node.tensor("x")].extents) && is_static(node.get<Extents>("offsets")) &&
           is_static(node.get<Extents>("shape"));
  }

  [[nodiscard]] bool has_constant_weights(const Node& product) const {
    if (!is_weight(product.tensor("b")) || graph_[product.tensor("b")].rank() != 2) return false;
    if (!product.has("bias")) return true;
    const Extents& bias = graph_[product.tensor("bias")].extents;
    return is_weight(product.tensor("bias")) && bias.size() == 1 &&
           bias[0].valid == graph_[product.results[0]].extents.back().valid;
  }

  /// Whether it has so few rows that starting it takes a good part of its time, or so few columns that reading does.
  [[nodiscard]] bool is_small(const Node& product) const {
    constexpr double most_weights = 1 << 19, most_rows = 16, most_columns = 16;
    const auto count = [&](std::span<const Extent> extents) {
      double elements = 1;
      for (const Extent& extent : extents)
        elements *= static_cast<double>(graph_.exprs.upper_bound(extent.valid).value_or(INT64_MAX));
      return elements;
    };
    const std::span result(graph_[product.results[0]].extents);
    return count(graph_[product.tensor("b")].extents) <= most_weights &&
           (count(result.first(result.size() - 1)) <= most_rows || count(result.last(1)) <= most_columns);
  }

  [[nodiscard]] bool are_siblings(const Node& one, const Node& other) const {
    const auto has_same = [&](const char* name) { return one.arg(name) == other.arg(name); };
    const auto has_same_dtype = [&](const char* name) {
      return one.has(name) == other.has(name) &&
             (!one.has(name) || graph_[one.tensor(name)].dtype == graph_[other.tensor(name)].dtype);
    };
    return index_.are_same(one.arg("a"), other.arg("a")) && has_same("transpose_a") && has_same("transpose_b") &&
           has_same("alpha") && has_same("out_dtype") && has_same_dtype("b") && has_same_dtype("bias") &&
           graph_.contexts[one.context] == graph_.contexts[other.context];
  }

  void add(const Node& product) {
    const Node* producer = index_[product.arg("a")].producer;
    const ValueId input = producer != nullptr && producer->is(window_op) ? producer->tensor("x") : product.tensor("a");
    const auto [first, last] = by_input_.equal_range(input);
    auto group = std::find_if(first, last, [&](const auto& entry) { return are_siblings(*entry.second[0], product); });
    if (group == last) group = by_input_.emplace(input, Siblings());
    group->second.push_back(&product);
  }

  const Graph& graph_;
  GraphIndex index_;
  std::set<ValueId> weights_;
  std::multimap<ValueId, Siblings> by_input_;
};

/// Appends one product that defines the results of all.
void append_joined(Trace& trace, const Siblings& products) {
  Builder& builder = trace.builder;
  Node joined = *products[0];
  builder.context = builder.graph.contexts[joined.context];
  builder.call_site = joined.where;
  builder.callee = joined.op->name;
  const auto join = [&](const char* name, int dim) {
    std::vector<Tensor> parts;
    for (const Node* product : products) parts.push_back(trace.wrap(product->tensor(name), {}));
    joined.arg(name) = trace.read(cat(parts, {.dim = dim}).binding(), {});
  };
  const int dim = joined.get<bool>("transpose_b") ? 0 : 1;
  join("b", dim);
  if (joined.has("bias")) join("bias", 0);

  Value whole = builder.graph[joined.results[0]];
  whole.extents.back() = builder.graph[joined.tensor("b")].extents[dim];
  joined.results = {builder.graph.add(whole)};
  Node split{.op = &split_op, .args = {joined.results[0], Extents(), std::int64_t{whole.rank() - 1}}};
  for (const Node* product : products) {
    std::get<Extents>(split.arg("sizes")).push_back(builder.graph[product->results[0]].extents.back());
    split.results.push_back(product->results[0]);
  }
  builder.append(std::move(joined));
  builder.append(std::move(split));
}

}  // namespace

Graph join_products(Graph graph) {
  if (std::ranges::count_if(graph.body.nodes, [](const Node& node) { return node.is(matmul_op); }) < 2) return graph;
  const SiblingProducts siblings(graph);
  const std::map<const Node*, Siblings> groups = siblings.groups();
  if (groups.empty()) return graph;

  Trace trace(graph);
  std::vector<Node>& nodes = trace.builder.block().nodes;
  std::ranges::copy_if(graph.body.nodes, std::back_inserter(nodes),
                       [&](const Node& node) { return siblings.is_weight(node); });
  std::set<const Node*> done;
  for (Node& node : graph.body.nodes) {
    if (const auto group = groups.find(&node); group != groups.end()) {
      append_joined(trace, group->second);
      done.insert(group->second.begin(), group->second.end());
    }
    if (!done.contains(&node) && !siblings.is_weight(node)) nodes.push_back(std::move(node));
  }
  graph.body.nodes = trace.builder.close_block().nodes;
  return graph;
}

}  // namespace tilery::detail

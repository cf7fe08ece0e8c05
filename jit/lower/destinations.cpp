#include "jit/lower/destinations.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dsl/builder.hpp"
#include "dsl/shapes.hpp"
#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"

namespace tilery::detail {
namespace {

bool reorders_dims(const Node& node) { return node.is(permute_op) || node.is(transpose_op); }

}  // namespace

/// One walk over the graph. Nodes are numbered from 1, in the order of the text.
class Destinations::Finder {
 public:
  Finder(Graph& graph, Destinations& found) : graph_(graph), found_(found), histories_(graph.values.size()) {
    for_each_node(graph.body, [&](const Node& node) {
      for_each_input(node, [&](ValueId id) { histories_[index_of(id)].last_user = &node; });
    });
  }

  void run() {
    visit(graph_.body);
    const std::vector<ValueId>& yields = graph_.body.tensor_yields;
    for (std::size_t i = 0; i < yields.size(); ++i) send(yields[i], {.result = static_cast<int>(i)}, 0);
  }

 private:
  static constexpr std::size_t longest_route = 16;

  struct History {
    const Node* maker = nullptr;
    const Node* last_user = nullptr;
    int made_at = 0;
    int touched_at = 0;  ///< So far.
  };

  void visit(const Block& block) {
    const int start = now_;
    int guarded_at = start;  // A box may rely on any earlier check or symbol.
    for (const Node& node : block.nodes) {
      const int position = ++now_;
      if (node.is(reshape_op)) reorder(node.tensor("x"));
      if (node.is(store_op) && count_of(box_of(node).extents) == count_of(node.tensor("value"))) {
        const int barrier = std::max(histories_[index_of(node.tensor("x"))].touched_at, start);
        send(node.tensor("value"), {.store = &node}, is_whole(node) ? barrier : std::max(barrier, guarded_at));
      }
      for_each_input(node, [&](ValueId id) { histories_[index_of(id)].touched_at = position; });
      for (const Block& inner : node.blocks) visit(inner);
      if (node.is(check_op) || !node.symbols.empty()) guarded_at = position;
      for (const ValueId result : node.results) {
        History& history = histories_[index_of(result)];
        history = {&node, history.last_user, position, position};
      }
    }
  }

  /// Gives the route to `id` and to what it is a view of, as far as they are made after `barrier`.
  void send(ValueId id, Route route, int barrier) {
    while (histories_[index_of(id)].made_at > barrier && route.views.size() < longest_route) {
      found_.targets_.emplace(id, route);
      const Node& maker = *histories_[index_of(id)].maker;
      if (!keeps_all_elements(maker)) return;
      id = maker.tensor("x");
      if (graph_[id].is_memory && histories_[index_of(id)].last_user != &maker) return;
      route.views.push_back(&maker);
    }
  }

  void reorder(ValueId id) {
    for (Route route; route.views.size() < longest_route;) {
      const Node* maker = histories_[index_of(id)].maker;
      if (maker == nullptr || maker->is(reshape_op) || !keeps_all_elements(*maker)) return;
      id = maker->tensor("x");
      route.views.push_back(maker);
      if (std::ranges::any_of(route.views, [](const Node* view) { return reorders_dims(*view); })) {
        found_.reorderings_.emplace(id, route);
      }
    }
  }

  /// The counts must agree without a check, since the elements are written before any would run.
  [[nodiscard]] bool keeps_all_elements(const Node& node) const {
    const bool may_keep = reorders_dims(node) || node.is(reshape_op) || node.is(squeeze_op) || node.is(unsqueeze_op) ||
                          node.is(expand_op) || (node.is(window_op) && is_whole(node));
    if (!may_keep) return false;
    const Expr count = count_of(node.results[0]);
    return count == count_of(node.tensor("x")) && !graph_.exprs.is(count, 0);
  }

  /// Whether a store or window takes all of its tensor.
  [[nodiscard]] bool is_whole(const Node& access) const {
    const Box box = box_of(access);
    return std::ranges::all_of(box.offsets, [&](Expr offset) { return graph_.exprs.is(offset, 0); }) &&
           valid_extents(box.extents) == valid_extents(graph_[access.tensor("x")].extents);
  }

  [[nodiscard]] Expr count_of(const Extents& extents) const { return graph_.exprs.product(valid_extents(extents)); }
  [[nodiscard]] Expr count_of(ValueId id) const { return count_of(graph_[id].extents); }

  Graph& graph_;
  Destinations& found_;
  std::vector<History> histories_;
  int now_ = 0;
};

Destinations::Destinations(Graph& graph) {
  try {
    Finder(graph, *this).run();
  } catch (const Error&) {
    return;  // A count overflowed. Lowering reports that at the op's line, if it matters.
  }
}

const Route* Destinations::find(const Routes& routes, ValueId id) {
  const auto entry = routes.find(id);
  return entry != routes.end() ? &entry->second : nullptr;
}

std::optional<View> start_of_route(Graph& graph, ValueId id, const Route& route, View end) {
  ExprPool& exprs = graph.exprs;
  for (const Node* node : route.views) {
    if (!reorders_dims(*node)) continue;
    const std::optional<View> after = reshaped(exprs, end, valid_extents(graph[node->results[0]].extents));
    if (!after) return std::nullopt;
    end = *after;
    const std::vector<std::int64_t> order = order_of_dims(graph, *node);
    for (std::size_t dim = 0; dim < order.size(); ++dim) end.dims[order[dim]] = after->dims[dim];
  }
  return reshaped(exprs, end, valid_extents(graph[id].extents));
}

std::vector<std::int64_t> order_of_dims(const Graph& graph, const Node& node) {
  if (node.is(permute_op)) return node.get<std::vector<std::int64_t>>("dims");
  std::vector<std::int64_t> order(graph[node.results[0]].extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[node.integer("dim0")], order[node.integer("dim1")]);
  return order;
}

}  // namespace tilery::detail

#include "tests/random/other_orders.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/lower.hpp"
#include "jit/plan/memory.hpp"
#include "jit/plan/super_kernels.hpp"

namespace tilery::fuzz {
namespace {

using namespace detail;

/// Gives the loop a new counter, and starts its body with a branch that defines the old one.
void reverse_loop(Graph& graph, Node& loop) {
  ExprPool& exprs = graph.exprs;
  Block& body = loop.blocks[0];
  const Expr trips = loop.get<Extent>("trips").valid, counter = exprs.counter("backwards", trips);
  const Block mirror{.nodes = {}, .int_yields = {exprs.sub(exprs.sub(trips, counter), exprs.constant(1))}};
  const Expr old_counter = std::exchange(body.int_parameters[0], counter);
  loop.arg("index") = Extent{counter};
  body.nodes.insert(
      body.nodes.begin(),
      Node{.op = &cond_op, .args = {graph.extent(1)}, .symbols = {old_counter}, .blocks = {mirror, mirror}});
}

void reorder_overlap(Overlap& overlap) {
  std::vector<int> waiting = overlap.predecessor_counts;
  std::set<int> ready;
  for (int i = 0; i < std::ssize(waiting); ++i) {
    if (waiting[i] == 0) ready.insert(i);
  }
  Statements reordered;
  while (!ready.empty()) {
    const int next = ready.extract(std::prev(ready.end())).value();
    reordered.push_back(std::move(overlap.body[next]));
    for (const int later : overlap.successors[next]) {
      if (--waiting[later] == 0) ready.insert(later);
    }
  }
  overlap.body = std::move(reordered);
  for (int i = 0; i < std::ssize(waiting); ++i) {
    overlap.predecessor_counts[i] = i > 0 ? 1 : 0;
    overlap.successors[i].assign(i + 1 < std::ssize(waiting) ? 1 : 0, i + 1);
  }
}

void collect_overlaps(Statements& statements, std::vector<Overlap*>& overlaps) {
  for (Statement& statement : statements) {
    for (Statements* body : statement.bodies()) collect_overlaps(*body, overlaps);
    if (auto* overlap = std::get_if<Overlap>(&statement)) overlaps.push_back(overlap);
  }
}

}  // namespace

std::optional<Graph> with_parallel_loops_reversed(Graph graph) {
  bool has_any = false;
  for_each_node(graph.body, [&](Node& node) {
    if (!node.is(loop_op) || !node.get<bool>("parallel")) return;
    reverse_loop(graph, node);
    has_any = true;
  });
  return has_any ? std::optional(std::move(graph)) : std::nullopt;
}

std::optional<Plan> with_super_kernels_reordered(const Graph& graph, const std::vector<Layout>& layouts,
                                                 const CompileOptions& options) {
  const auto is_scoped = [](const Context& context) { return !context.super_kernel.empty(); };
  if (std::ranges::none_of(graph.contexts, is_scoped)) return std::nullopt;
  Plan plan = form_super_kernels(lower(graph, layouts, options, {}));
  std::vector<Overlap*> overlaps;  // Inner ones first, as reordering moves them.
  collect_overlaps(plan.body, overlaps);
  for (Overlap* overlap : overlaps) overlap->is_concurrent = true;
  plan = place_buffers(std::move(plan));
  overlaps.clear();  // Placing moves statements.
  collect_overlaps(plan.body, overlaps);
  for (Overlap* overlap : overlaps) reorder_overlap(*overlap);
  return plan;
}

}  // namespace tilery::fuzz

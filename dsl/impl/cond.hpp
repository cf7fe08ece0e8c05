#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "../control.hpp"
#include "../structure.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// Traces the two branches of a `cond`, and joins what they rebind.
class CondTracer {
 public:
  CondTracer(const Bool& predicate, Location where) : trace_(Trace::current(where)), builder_(trace_.builder) {
    node_ = {.op = &cond_op, .args = {trace_.read_int(predicate.as_int().binding(), where)}, .where = where};
  }

  void add_branch(Branch branch) {
    const Context outer = builder_.context;
    trace_.scopes.open(node_.where);
    builder_.open_block(true);
    try {
      branch.run(branch.closure);
    } catch (...) {
      trace_.scopes.abandon();
      builder_.close_block();
      throw;
    }
    for (const Scopes::Change& change : trace_.scopes.close()) {
      auto join = std::find_if(joins_.begin(), joins_.end(), [&](Join& j) { return j.variable == change.variable; });
      if (join == joins_.end())
        join = joins_.insert(join, {change.variable, change.is_tensor, {change.before, change.before}});
      join->paths[node_.blocks.size()] = change.after;
    }
    node_.blocks.push_back(builder_.close_block());
    builder_.context = outer;
  }

  void finish() {
    for (const Join& join : joins_) {
      trace_.scopes.assign(*join.variable, join.is_tensor ? join_tensors(join.paths) : join_integers(join.paths));
    }
    builder_.append(std::move(node_));
  }

 private:
  using Paths = std::array<Binding, 2>;
  struct Join {
    Variable* variable;
    bool is_tensor;
    Paths paths;
  };

  Expr either(Expr first, Expr second, Range range) {
    if (first == second) return first;
    node_.blocks[0].int_yields.push_back(first);
    node_.blocks[1].int_yields.push_back(second);
    return node_.symbols.emplace_back(builder_.exprs.symbol(message("chosen{}", builder_.exprs.size()), range));
  }

  Binding join_integers(const Paths& paths) {
    const Expr first = trace_.read_int(paths[0], node_.where).valid;
    return trace_.bind(Extent{either(first, trace_.read_int(paths[1], node_.where).valid, {})});
  }

  Binding join_tensors(const Paths& paths) {
    if (paths[0].trace == 0 || paths[1].trace == 0) return {};
    Graph& graph = builder_.graph;
    std::array<ValueId, 2> yields{};
    for (std::size_t side = 0; side < 2; ++side) {
      builder_.reopen_block(std::move(node_.blocks[side]));
      yields[side] = trace_.read(paths[side], node_.where);
      node_.blocks[side] = builder_.close_block();
      node_.blocks[side].tensor_yields.push_back(yields[side]);
    }
    const Value first = graph[yields[0]], second = graph[yields[1]];
    if (first.dtype != second.dtype || first.rank() != second.rank()) {
      builder_.fail(node_.where, message("cond: a Tensor needs one dtype and rank, but it is {} on one path and {} on "
                                         "the other",
                                         graph.describe(yields[0]), graph.describe(yields[1])));
    }
    Value joined{.dtype = first.dtype};
    for (int dim = 0; dim < first.rank(); ++dim) {
      const Extent a = first.extents[dim], b = second.extents[dim];
      const std::int64_t bound = a.bound == no_bound || b.bound == no_bound ? no_bound : std::max(a.bound, b.bound);
      const Range range{0, bound == no_bound ? Range{}.high : static_cast<long double>(bound)};
      joined.extents.push_back({either(a.valid, b.valid, range), bound});
    }
    const ValueId result = node_.results.emplace_back(graph.add(std::move(joined)));
    return trace_.bind(Window{result, builder_.whole(result), node_.where});
  }

  Trace& trace_;
  Builder& builder_;
  Node node_;
  std::vector<Join> joins_;
};

TILERY_INLINE void trace_cond(const Bool& predicate, Branch when_true, Branch when_false, Location where) {
  CondTracer tracer(predicate, where);
  tracer.add_branch(when_true);
  tracer.add_branch(when_false);
  tracer.finish();
}

}  // namespace tilery::detail

// The loops and branches of `Builder`.
#pragma once

#include <algorithm>
#include <utility>

#include "../builder.hpp"
#include "../structure.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline void require_same_kinds(const Builder& builder, const std::vector<Carried>& yields,
                               const std::vector<Carried>& wanted, std::string_view who, Location where) {
  if (yields.size() != wanted.size()) {
    builder.fail(where, message("{} yields {} values, but must yield {}", who, yields.size(), wanted.size()));
  }
  for (std::size_t i = 0; i < yields.size(); ++i) {
    if (yields[i].index() == wanted[i].index()) continue;
    builder.fail(where, message("{} mixes a tensor and an integer in yield {}", who, i));
  }
}

/// New tensors and integers of the types of `models`, which are also added to the two lists.
inline std::vector<Carried> define_like(Builder& builder, const std::vector<Carried>& models,
                                        std::vector<ValueId>& tensors, std::vector<Expr>& integers, Location where) {
  std::vector<Carried> defined;
  for (const Carried& model : models) {
    if (const auto* window = std::get_if<Window>(&model)) {
      tensors.push_back(
          builder.graph.add({.dtype = builder.graph[window->base].dtype, .extents = window->box.kept_extents()}));
      defined.emplace_back(Window{tensors.back(), builder.whole(tensors.back()), where});
    } else {
      integers.push_back(builder.exprs.symbol(message("carried{}", builder.exprs.size())));
      defined.emplace_back(integers.back());
    }
  }
  return defined;
}

inline void require_same_type(Builder& builder, ValueId first, ValueId next, Location where) {
  const Graph& graph = builder.graph;
  const Value &before = graph[first], &after = graph[next];
  const std::string change = message("a carried Tensor keeps its dtype, rank and extents, but {} becomes {}",
                                     graph.describe(first), graph.describe(next));
  if (before.dtype != after.dtype || before.rank() != after.rank()) builder.fail(where, change);
  for (int dim = 0; dim < before.rank(); ++dim) {
    const Expr old_extent = before.extents[dim].valid, new_extent = after.extents[dim].valid;
    builder.require(builder.exprs.equal(old_extent, new_extent), where, change + ": extent {} becomes {}",
                    {old_extent, new_extent});
  }
}

/// The two blocks of a `cond`, while they learn what they yield.
struct BranchJoin {
  Expr integer(Expr first, Expr second, Range range = {}) {
    if (first == second) return first;
    first_block.int_yields.push_back(first);
    builder.block().int_yields.push_back(second);
    return node.symbols.emplace_back(builder.exprs.symbol(message("chosen{}", builder.exprs.size()), range));
  }

  Window tensor(const Window& first_window, const Window& second_window) {
    Graph& graph = builder.graph;
    std::swap(first_block, builder.block());  // Each is read at the end of its own branch.
    const ValueId first_id = builder.block().tensor_yields.emplace_back(builder.read(first_window, node.where));
    std::swap(first_block, builder.block());
    const ValueId second_id = builder.block().tensor_yields.emplace_back(builder.read(second_window, node.where));

    const Value &first = graph[first_id], &second = graph[second_id];
    if (first.dtype != second.dtype || first.rank() != second.rank()) {
      builder.fail(node.where,
                   message("cond: a Tensor needs one dtype and rank, but it is {} on one path and {} on the other",
                           graph.describe(first_id), graph.describe(second_id)));
    }
    Value joined{.dtype = first.dtype};
    for (int dim = 0; dim < first.rank(); ++dim) {
      const Extent a = first.extents[dim], b = second.extents[dim];
      const std::int64_t bound = a.bound == no_bound || b.bound == no_bound ? no_bound : std::max(a.bound, b.bound);
      const Range range{0, bound == no_bound ? Range{}.high : static_cast<long double>(bound)};
      joined.extents.push_back({integer(a.valid, b.valid, range), bound});
    }
    const ValueId result = node.results.emplace_back(graph.add(std::move(joined)));
    return {result, builder.whole(result), node.where};
  }

  Builder& builder;  ///< Has the second block open.
  Node& node;
  Block& first_block = node.blocks[0];
};

TILERY_INLINE std::vector<Carried> Builder::begin_loop(const LoopHead& head, const std::vector<Carried>& firsts) {
  const Location where = head.where;
  for (const std::int64_t count : head.unroll) {
    if (count < 1) fail(where, message("loop: unroll holds {}, but its counts must be positive", count));
  }
  if (head.parallel && !firsts.empty())
    fail(where, "loop: a parallel loop cannot carry a variable that its body rebinds");
  const Expr one = exprs.constant(1);
  require(exprs.less_equal(one, head.step), where, "loop: the step or tile size is {}, but must be positive",
          {head.step});
  const Expr step = exprs.max(head.step, one);
  const Expr trips = located(where, [&] { return exprs.ceil_div(exprs.sub(head.stop, head.start), step); });

  std::vector<ValueId> tensors;
  Extents integers;
  for (const Carried& first : firsts) {
    if (const auto* window = std::get_if<Window>(&first)) tensors.push_back(read(*window, where));
    if (const auto* integer = std::get_if<Expr>(&first)) integers.push_back({*integer});
  }
  const Expr counter = exprs.counter(head.name.empty() ? message("i{}", exprs.size()) : head.name, trips);
  const Expr index = exprs.add(head.start, exprs.mul(counter, step));
  const bool parallel = head.parallel && !keeps_loops_in_order;
  Node node{.op = &loop_op,
            .args = {Extent{trips}, Extent{index}, head.name, head.unroll, parallel, tensors, integers},
            .where = where};
  begun_.push_back({std::move(node), context, firsts});
  loops.push_back({head.name, where, counter, index, trips, head.stop, step});
  open_block(true);
  block().int_parameters = {counter};
  return define_like(*this, firsts, block().tensor_parameters, block().int_parameters, where);
}

TILERY_INLINE std::vector<Carried> Builder::end_loop(const std::vector<Carried>& nexts, Expr shown_index) {
  Node& node = begun_.back().node;
  const std::vector<Carried>& firsts = begun_.back().firsts;
  require_same_kinds(*this, nexts, firsts, "loop: the body", node.where);
  for (const Carried& next : nexts) {
    if (const auto* window = std::get_if<Window>(&next)) {
      const Location where = window->where.file != nullptr ? window->where : node.where;
      const ValueId first = node.get<std::vector<ValueId>>("tensors")[block().tensor_yields.size()];
      require_same_type(*this, first, block().tensor_yields.emplace_back(read(*window, where)), where);
    } else {
      block().int_yields.push_back(std::get<Expr>(next));
    }
  }
  if (shown_index != Expr::none) node.arg("index") = Extent{shown_index};
  std::vector<Carried> lasts = define_like(*this, firsts, node.results, node.symbols, node.where);
  append(close_begun());
  return lasts;
}

TILERY_INLINE void Builder::begin_cond(Expr predicate, Location where) {
  begun_.push_back({{.op = &cond_op, .args = {graph.extent(predicate)}, .where = where}, context});
  open_block(true);
}

TILERY_INLINE void Builder::begin_else() {
  begun_.back().node.blocks.push_back(close_block());
  context = begun_.back().outer;
  open_block(true);
}

TILERY_INLINE std::vector<Carried> Builder::end_cond(const std::vector<Carried>& when_true,
                                                     const std::vector<Carried>& when_false) {
  BranchJoin join{*this, begun_.back().node};
  require_same_kinds(*this, when_false, when_true, "cond: the second branch", join.node.where);
  context = begun_.back().outer;
  std::vector<Carried> chosen;
  for (std::size_t i = 0; i < when_true.size(); ++i) {
    if (const auto* window = std::get_if<Window>(&when_true[i])) {
      chosen.emplace_back(join.tensor(*window, std::get<Window>(when_false[i])));
    } else {
      chosen.emplace_back(join.integer(std::get<Expr>(when_true[i]), std::get<Expr>(when_false[i])));
    }
  }
  append(close_begun());
  return chosen;
}

TILERY_INLINE Node Builder::close_begun() {
  Node node = std::move(begun_.back().node);
  node.blocks.push_back(close_block());
  context = std::move(begun_.back().outer);
  begun_.pop_back();
  if (node.is(loop_op)) loops.pop_back();
  return node;
}

}  // namespace tilery::detail

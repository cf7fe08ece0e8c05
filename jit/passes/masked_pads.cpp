#include "jit/passes/masked_pads.hpp"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/masked_pad_op.hpp"
#include "jit/lower/op_table.hpp"
#include "jit/lower/ops.hpp"

namespace tilery::detail {
namespace {

class PadMasker {
 public:
  explicit PadMasker(Graph& graph) : graph_(graph), exprs_(graph.exprs), trace_(graph) {}

  void visit(Block& block) {
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) visit(inner);
      study(node, block);
    }
    for (const ValueId yield : block.tensor_yields) keep_stored(yield);
    builder_.open_block(true);
    for (Node& node : block.nodes) rewrite(node, block);
    block.nodes = builder_.close_block().nodes;
  }

 private:
  struct Pad {
    const Block* block;
    ValueId x;
    Extents pads;
    bool is_stored = false;
    ValueId value = ValueId::none;
  };

  /// A value that is a box of a pad's result.
  struct Part {
    ValueId pad;
    std::vector<Expr> starts;
    std::vector<std::int64_t> steps;
  };

  [[nodiscard]] bool is_padded(const Pad& pad, int dim) const {
    const std::size_t first = 2 * static_cast<std::size_t>(graph_[pad.x].rank() - 1 - dim);
    return first < pad.pads.size() && !(exprs_.is(pad.pads[first].valid, 0) && exprs_.is(pad.pads[first + 1].valid, 0));
  }

  void keep_stored(ValueId id) {
    if (const auto part = parts_.find(id); part != parts_.end()) pads_.at(part->second.pad).is_stored = true;
  }

  void study(const Node& node, const Block& block) {
    if (is_view(node) && (graph_[node.tensor("x")].is_memory || in_memory_.contains(node.tensor("x"))))
      in_memory_.insert(node.results.begin(), node.results.end());
    if (node.is(pad_op) && in_memory_.contains(node.tensor("x"))) {
      const ValueId result = node.results[0];
      const auto rank = static_cast<std::size_t>(graph_[result].rank());
      pads_.emplace(result, Pad{&block, node.tensor("x"), node.get<Extents>("pads")});
      parts_.emplace(result, Part{result, std::vector(rank, exprs_.constant(0)), std::vector<std::int64_t>(rank, 1)});
    }
    for (const ValueId id : node.inputs()) {
      if (!parts_.contains(id)) continue;
      const bool is_beside_pad = pads_.at(parts_.at(id).pad).block == &block;
      if (!is_beside_pad || !(takes_part(node, id) || can_mask(node, id))) keep_stored(id);
    }
  }

  /// Notes the node's result, if that is a box of `id` with all of its dims.
  bool takes_part(const Node& node, ValueId id) {
    constexpr std::int64_t longest_step = 1 << 10;
    Part part = parts_.at(id);
    const auto cut = [&](std::size_t dim, Expr start, std::int64_t step) {
      if (step > longest_step / part.steps[dim]) return false;
      start = exprs_.min(exprs_.at_least_zero(start), graph_[id].extents[dim].valid);  // An empty box may lie anywhere.
      part.starts[dim] = exprs_.add(part.starts[dim], exprs_.mul(start, exprs_.constant(part.steps[dim])));
      part.steps[dim] *= step;
      return true;
    };
    if (node.is(window_op)) {
      const Box box = box_of(node);
      for (std::size_t dim = 0; dim < box.offsets.size(); ++dim) {
        if (!box.keeps(dim) || !cut(dim, box.offsets[dim], box.step(dim))) return false;
      }
    } else if (!(node.is(slice_op) || node.is(narrow_op)) || !cut(node.integer("dim"), node.get<Extent>("start").valid,
                                                                  node.is(slice_op) ? node.integer("step") : 1)) {
      return false;
    }
    parts_.emplace(node.results[0], std::move(part));
    return true;
  }

  [[nodiscard]] bool can_mask(const Node& reader, ValueId id) const {
    if (row_of(*reader.op).lower != lower_lane_op && !reader.is(cast_op) && !reader.is(clamp_op)) return false;
    const Extents& extents = graph_[id].extents;
    for (int dim = 0; dim < graph_[id].rank(); ++dim) {
      if (exprs_.is(extents[dim].valid, 1) && is_padded(pads_.at(parts_.at(id).pad), dim)) return false;
    }
    return !is_small_tile(exprs_, extents) &&
           valid_extents(extents) == valid_extents(graph_[reader.results[0]].extents);
  }

  /// The pad of which `id` is a part, if it is masked.
  Pad* masked_pad_of(ValueId id, const Block& block) {
    const auto part = parts_.find(id);
    Pad* pad = part != parts_.end() ? &pads_.at(part->second.pad) : nullptr;
    return pad != nullptr && !pad->is_stored && pad->block == &block ? pad : nullptr;
  }

  void rewrite(Node& node, const Block& block) {
    builder_.context = graph_.contexts[node.context];
    builder_.call_site = node.where;
    builder_.callee = node.op->name;
    if (Pad* pad = node.results.empty() ? nullptr : masked_pad_of(node.results[0], block)) {
      if (!node.is(pad_op)) return;
      const DType dtype = graph_[pad->x].dtype;
      const ValueId value = builder_.apply(full_op, {Extents{}, node.arg("value"), dtype}, {})[0];
      const ValueId memory = builder_.empty({}, dtype, {});  // All readers share it.
      builder_.store(memory, builder_.whole(memory), value, {});
      pad->value = trace_.read(trace_.wrap(memory, {}).binding(), {});
      return;
    }
    for_each_input(node, [&](ValueId& id) {
      if (const Pad* pad = masked_pad_of(id, block)) id = append_masked(*pad, parts_.at(id), graph_[id], node.where);
    });
    builder_.block().nodes.push_back(std::move(node));
  }

  ValueId append_masked(const Pad& pad, const Part& part, Value type, Location where) {
    Extents offsets, inside, before;
    for (int dim = 0; dim < type.rank(); ++dim) {
      const Expr start = part.starts[dim], step = exprs_.constant(part.steps[dim]);
      Expr offset = start, first = exprs_.constant(0);
      inside.push_back(type.extents[dim]);
      if (is_padded(pad, dim)) {
        const auto count_below = [&](Expr edge) {
          return exprs_.min(exprs_.ceil_div(exprs_.at_least_zero(exprs_.sub(edge, start)), step),
                            type.extents[dim].valid);
        };
        const Expr low = pad.pads[2 * static_cast<std::size_t>(type.rank() - 1 - dim)].valid;
        first = count_below(low);
        const Expr end = count_below(exprs_.add(low, graph_[pad.x].extents[dim].valid));
        inside.back() = graph_.extent(exprs_.at_least_zero(exprs_.sub(end, first)));
        offset = exprs_.at_least_zero(exprs_.sub(exprs_.add(start, exprs_.mul(first, step)), low));
      }
      offsets.push_back({offset});
      before.push_back({first});
    }
    const ValueId x = graph_.add({.dtype = type.dtype, .extents = inside}), masked = graph_.add(std::move(type));
    builder_.append({.op = &window_op,
                     .args = {pad.x, offsets, inside, std::vector<std::int64_t>(), part.steps},
                     .results = {x},
                     .where = where});
    builder_.append({.op = &masked_pad_op, .args = {x, before, pad.value}, .results = {masked}, .where = where});
    return masked;
  }

  Graph& graph_;
  ExprPool& exprs_;
  Trace trace_;
  Builder& builder_ = trace_.builder;
  std::set<ValueId> in_memory_;
  std::map<ValueId, Pad> pads_;  ///< By their results.
  std::map<ValueId, Part> parts_;
};

}  // namespace

Graph mask_pads(Graph graph) {
  bool pads = false;
  for_each_node(graph.body, [&](const Node& node) { pads |= node.is(pad_op); });
  if (pads) PadMasker(graph).visit(graph.body);
  return graph;
}

}  // namespace tilery::detail

#include "jit/passes/late_dequantize.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/destinations.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail {
namespace {

class LateDequantizer {
 public:
  explicit LateDequantizer(Graph& graph) : graph_(graph), trace_(graph) {}

  void visit(Block& block) {
    builder_.open_block(true);
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) visit(inner);
      builder_.context = graph_.contexts[node.context];
      builder_.call_site = node.where;
      builder_.callee = node.op->name;
      if (!replace(node)) builder_.block().nodes.push_back(std::move(node));
    }
    block.nodes = builder_.close_block().nodes;
  }

 private:
  /// A tensor with the same dims as a value, but for `dim`, along which it has that value's blocks.
  struct Blocks {
    ValueId bytes;
    BlockSize size;
    int dim;
  };

  /// False if the node stays.
  bool replace(const Node& node) {
    if (node.is(dequantize_op)) {
      known_[node.results[0]] = {node.tensor("x"), *find_block_size(node.get<std::string>("format")),
                                 graph_[node.results[0]].rank() - 1};
      return false;
    }
    const std::vector<ValueId> inputs = node.inputs();
    const auto found = inputs.empty() ? known_.end() : known_.find(node.is(matmul_op) ? node.tensor("b") : inputs[0]);
    if (found == known_.end()) return false;
    if (node.is(matmul_op)) return replace_product(node, found->second);
    if (!apply_to_blocks(node, found->second)) return false;

    const bool picks = node.is(window_op) || node.is(slice_op) || node.is(narrow_op) || node.is(index_select_op);
    const Blocks& part = known_.at(node.results[0]);
    const Value& type = graph_[node.results[0]];
    if (!picks || part.dim != type.rank() - 1) return false;
    builder_.append({.op = &dequantize_op,
                     .args = {part.bytes, std::string(part.size.name), type.dtype},
                     .results = node.results,
                     .where = node.where});
    return true;
  }

  bool replace_product(const Node& node, const Blocks& blocks) {
    const Arguments args(node);
    const int last = graph_[blocks.bytes].rank() - 1;
    if (blocks.dim != (args.flag("transpose_b") ? last : last - 1)) return false;
    const auto transposed_if = [](bool wanted, const Tensor& x) { return wanted ? transpose(x, -2, -1) : x; };
    const ValueId b = trace_.read(transposed_if(blocks.dim != last, trace_.wrap(blocks.bytes, {})).binding(), {});
    const Value type = graph_[node.results[0]];
    Tensor y = append_unchecked(quantized_matmul_op, transposed_if(args.flag("transpose_a"), args.tensor("a")),
                                {b, std::string(blocks.size.name), Argument(), Argument()}, type);
    if (const double alpha = real_value(node.arg("alpha")); alpha != 1) y = y * alpha;
    builder_.append({.op = &expand_op, .args = {trace_.read(y.binding(), {}), type.extents}, .results = node.results});
    return true;
  }

  /// Appends the same op on the blocks, if there is such a thing, and notes its results.
  bool apply_to_blocks(const Node& node, const Blocks& blocks) {
    Node twin{.op = node.op, .args = node.args, .where = node.where};
    const std::optional<int> dim = adapt(node, blocks, twin);
    if (!dim) return false;
    twin.arg("x") = blocks.bytes;
    for (const ValueId result : node.results) {
      Extents extents = graph_[result].extents;
      extents[*dim] = in_bytes(extents[*dim], blocks.size);
      known_[result] = {twin.results.emplace_back(graph_.add({.dtype = u8, .extents = extents})), blocks.size, *dim};
    }
    if (twin.is(reshape_op) || twin.is(expand_op))
      std::fill(twin.args.begin() + 1, twin.args.end(), graph_[twin.results[0]].extents);
    builder_.append(std::move(twin));
    return true;
  }

  /// Makes the arguments of `twin` count bytes, and gives the dim of its blocks. Nothing if it would cut them.
  std::optional<int> adapt(const Node& node, const Blocks& blocks, Node& twin) {
    if (node.op->kind != OpKind::shape && !node.is(window_op) && !node.is(index_select_op)) return std::nullopt;
    const Value x = graph_[blocks.bytes], y = graph_[node.results[0]];
    const int from_back = blocks.dim + y.rank() - x.rank();
    if (node.is(window_op)) return adapt_window(blocks, twin);
    if (node.is(expand_op)) return from_back;
    if (node.is(permute_op) || node.is(transpose_op)) {
      const std::vector<std::int64_t> order = order_of_dims(graph_, node);
      return static_cast<int>(std::ranges::find(order, blocks.dim) - order.begin());
    }
    if (node.is(reshape_op) || node.is(squeeze_op) || node.is(unsqueeze_op)) {
      const Extents& from = graph_[node.tensor("x")].extents;
      const auto is_same = [](Extent a, Extent b) { return a.valid == b.valid; };
      if (from_back < 0 || !std::equal(from.begin() + blocks.dim, from.end(), y.extents.begin() + from_back, is_same))
        return std::nullopt;
      return from_back;
    }
    const bool is_range = node.is(narrow_op) || node.is(slice_op);
    if (!is_range && !node.is(split_op) && !node.is(index_select_op)) return std::nullopt;
    if (node.integer("dim") != blocks.dim) return node.integer("dim") < blocks.dim ? from_back : blocks.dim;
    if (!is_range || (node.is(slice_op) && node.integer("step") != 1)) return std::nullopt;
    const Extent start = node.get<Extent>("start"), length = y.extents[blocks.dim];
    if (!is_whole(start, blocks.size) || !is_whole(length, blocks.size)) return std::nullopt;
    twin.op = &narrow_op;
    twin.args = {blocks.bytes, node.arg("dim"), in_bytes(start, blocks.size), in_bytes(length, blocks.size)};
    return blocks.dim;
  }

  std::optional<int> adapt_window(const Blocks& blocks, Node& twin) {
    if (box_of(twin).step(blocks.dim) != 1) return std::nullopt;
    for (const std::string_view name : {"offsets", "shape"}) {
      Extent& extent = std::get<Extents>(twin.arg(name))[blocks.dim];
      if (!is_whole(extent, blocks.size)) return std::nullopt;
      extent = in_bytes(extent, blocks.size);
    }
    const auto& dropped = twin.get<std::vector<std::int64_t>>("dropped");
    if (std::ranges::count(dropped, blocks.dim) != 0) return std::nullopt;
    return blocks.dim - static_cast<int>(std::ranges::count_if(dropped, [&](auto dim) { return dim < blocks.dim; }));
  }

  bool is_whole(Extent count, BlockSize size) { return is_multiple(count.valid, size.values); }

  /// The tail of a tiled loop is a minimum of multiples.
  bool is_multiple(Expr count, std::int64_t unit) {
    const ExprNode node = graph_.exprs[count];
    if (node.kind == ExprKind::min || node.kind == ExprKind::max)
      return is_multiple(node.a, unit) && is_multiple(node.b, unit);
    return graph_.exprs.is(graph_.exprs.mod(count, graph_.exprs.constant(unit)), 0);
  }

  Extent in_bytes(Extent values, BlockSize size) {
    ExprPool& exprs = graph_.exprs;
    return graph_.extent(
        exprs.mul(exprs.floor_div(values.valid, exprs.constant(size.values)), exprs.constant(size.bytes)));
  }

  Graph& graph_;
  Trace trace_;
  Builder& builder_ = trace_.builder;
  std::map<ValueId, Blocks> known_;
};

}  // namespace

Graph dequantize_late(Graph graph) {
  bool dequantizes = false;
  for_each_node(graph.body, [&](const Node& node) { dequantizes |= node.is(dequantize_op); });
  if (dequantizes) LateDequantizer(graph).visit(graph.body);
  return graph;
}

}  // namespace tilery::detail

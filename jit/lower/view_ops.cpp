#include <algorithm>

#include "dsl/shapes.hpp"
#include "dsl/structure.hpp"
#include "jit/lower/ops.hpp"

namespace tilery::detail {
namespace {

/// Whether the op only adds or drops dims of extent 1, so that a value which is still being computed can stay so.
bool changes_nothing(const OpLowering& op) {
  const Value& x = op.graph[op.node.tensor("x")];
  if (op.node.is(expand_op)) return fits_unstretched(op.exprs, x.extents, op.type().extents);
  const std::vector<Expr> extents = squeezed(op.exprs, x.extents);
  if (x.is_memory || op.node.is(split_op) || extents != squeezed(op.exprs, op.type().extents)) return false;
  // A part that is as long as the whole is the whole. A permutation must keep the order of the longer dims.
  if (!op.node.is(permute_op) && !op.node.is(transpose_op)) return true;
  std::vector<std::int64_t> order = order_of_dims(op.graph, op.node);
  std::erase_if(order, [&](std::int64_t dim) { return op.exprs.is(x.extents[dim].valid, 1); });
  return std::is_sorted(order.begin(), order.end());
}

bool may_be_read_in_place(const OpLowering& op, const View& view) {
  const int level = op.writer.options.view_fusion_level;
  if (level >= 2 || view.buffer == BufferId::none) return true;
  const View dims = squeezed(op.exprs, view);
  if (level == 1) return dims.dims.empty() || op.exprs.is(dims.dims.back().stride, 1);
  return dims.is_same_as(squeezed(op.exprs, *op.fusion[op.node.tensor("x")].view)) &&
         dims.extents() == squeezed(op.exprs, op.graph[op.node.tensor("x")].extents);
}

void define_view(const OpLowering& op, ValueId result, const View& view) {
  op.fusion.define(result, {view});
  if (may_be_read_in_place(op, view)) return;
  View copy = op.fusion.make_home(result);
  op.fusion.copy_now(result, op.graph[result].extents, copy);
  op.fusion.define(result, {std::move(copy)});
}

View permuted(const View& view, const std::vector<std::int64_t>& order) {
  View result = view;
  for (std::size_t dim = 0; dim < order.size(); ++dim) result.dims[dim] = view.dims[order[dim]];
  return result;
}

void lower_reshape(const OpLowering& op, const View& view) {
  const std::vector<Expr> extents = valid_extents(op.type().extents);
  if (const std::optional<View> in_place = reshaped(op.exprs, view, extents))
    return op.fusion.define(op.result(), {in_place});
  View copy = op.fusion.make_home(op.result());
  std::optional<View> target = reshaped(op.exprs, copy, view.extents());
  if (!target) {
    copy = op.writer.allocate(op.type());
    target = dense_view(op.exprs, copy.buffer, copy.dtype, view.extents());
  }
  const ValueId x = op.node.tensor("x");
  op.fusion.copy_now(x, op.graph[x].extents, *target);
  op.fusion.define(op.result(), {std::move(copy)});
}

void lower_parts(const OpLowering& op, const View& view) {
  const Node& node = op.node;
  const auto dim = static_cast<std::size_t>(node.integer("dim"));
  Expr start = node.is(split_op) ? op.exprs.constant(0) : node.get<Extent>("start").valid;
  for (const ValueId result : node.results) {
    const Expr extent = op.graph[result].extents[dim].valid;
    View part = view;
    advance(op.exprs, part, dim, start, extent);
    if (node.is(slice_op)) {
      // A step beyond the extent is never taken, and must not overflow.
      const Expr step = op.exprs.constant(node.integer("step"));
      const Expr taken = node.integer("step") < 1 << 20 ? step : op.exprs.min(step, view.dims[dim].extent);
      part.dims[dim].stride = op.exprs.mul(part.dims[dim].stride, taken);
    }
    define_view(op, result, part);
    start = op.exprs.add(start, extent);
  }
}

View rearranged(const OpLowering& op, View view) {
  const Node& node = op.node;
  const Value& x = op.graph[node.tensor("x")];
  if (node.is(window_op)) {
    if (x.is_memory) view.box = &node;
    return box_view(op.exprs, std::move(view), node);
  }
  if (node.is(expand_op)) return broadcast(op.exprs, std::move(view), x.extents, op.type().extents);
  if (node.is(permute_op) || node.is(transpose_op)) return permuted(view, order_of_dims(op.graph, op.node));
  if (node.is(unsqueeze_op))
    view.dims.insert(view.dims.begin() + node.integer("dim"), {op.exprs.constant(1), op.exprs.constant(1)});
  if (node.is(squeeze_op)) {
    std::vector<std::int64_t> dims = node.get<std::vector<std::int64_t>>("dim");
    std::sort(dims.rbegin(), dims.rend());
    for (const std::int64_t dim : dims) view.dims.erase(view.dims.begin() + dim);
  }
  return view;
}

}  // namespace

void lower_view(const OpLowering& op) {
  const Node& node = op.node;
  const Source source = op.fusion[node.tensor("x")];
  if (source.term != nullptr ? changes_nothing(op) : !source.view) {
    for (const ValueId result : node.results) op.fusion.define(result, source);
    return;
  }
  const View view = op.fusion.view_of(node.tensor("x"));
  if (node.is(reshape_op)) return lower_reshape(op, view);
  if (node.is(slice_op) || node.is(narrow_op) || node.is(split_op)) return lower_parts(op, view);
  const View result = rearranged(op, view);
  if (op.graph[node.tensor("x")].is_memory) op.fusion.prepare_read(result);
  define_view(op, op.result(), result);
}

}  // namespace tilery::detail

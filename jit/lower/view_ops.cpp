#include <algorithm>
#include <optional>
#include <utility>

#include "jit/lower/ops.hpp"

namespace tilery::detail {
namespace {

const Value& type_of_x(const OpLowering& op) { return op.graph[op.node.tensor("x")]; }

/// A part that is as long as the whole is the whole.
bool keeps_long_extents(const OpLowering& op) {
  return squeezed(op.exprs, type_of_x(op).extents) == squeezed(op.exprs, op.type().extents);
}

bool keeps_order_of_long_dims(const OpLowering& op) {
  std::vector<std::int64_t> order = order_of_dims(op.graph, op.node);
  std::erase_if(order, [&](std::int64_t dim) { return op.exprs.is(type_of_x(op).extents[dim].valid, 1); });
  return std::is_sorted(order.begin(), order.end());
}

bool never(const OpLowering& /*op*/) { return false; }

bool stretches_nothing(const OpLowering& op) {
  return fits_unstretched(op.exprs, type_of_x(op).extents, op.type().extents);
}

/// The view of `x`, or nothing if the results are now defined as `x` is. That serves a scalar, and a value that is
/// still being computed if `changes_nothing` says that the op only adds or drops dims of extent 1.
std::optional<View> view_of_x(const OpLowering& op, bool (*changes_nothing)(const OpLowering&) = keeps_long_extents) {
  const Source source = op.fusion[op.node.tensor("x")];
  if (source.term != nullptr ? !changes_nothing(op) : source.view.has_value())
    return op.fusion.view_of(op.node.tensor("x"));
  for (const ValueId result : op.node.results) op.fusion.define(result, source);
  return std::nullopt;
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

/// As much of `view` as `result` has, from `start` along the op's dim.
View part_from(const OpLowering& op, View view, Expr start, ValueId result, std::int64_t step = 1) {
  const auto dim = static_cast<std::size_t>(op.node.integer("dim"));
  advance(op.exprs, view, dim, start, op.graph[result].extents[dim].valid, step);
  return view;
}

}  // namespace

void lower_window(const OpLowering& op) {
  std::optional<View> view = view_of_x(op);
  if (!view) return;
  if (type_of_x(op).is_memory) view->box = &op.node;
  const View box = box_view(op.exprs, std::move(*view), op.node);
  if (type_of_x(op).is_memory) op.fusion.prepare_read(box);
  define_view(op, op.result(), box);
}

void lower_reshape(const OpLowering& op) {
  const std::optional<View> view = view_of_x(op);
  if (!view) return;
  if (const std::optional<View> in_place = reshaped(op.exprs, *view, valid_extents(op.type().extents)))
    return op.fusion.define(op.result(), {in_place});
  View copy = op.fusion.make_home(op.result());
  std::optional<View> target = reshaped(op.exprs, copy, view->extents());
  if (!target) {
    copy = op.writer.allocate(op.type());
    target = dense_view(op.exprs, copy.buffer, copy.dtype, view->extents());
  }
  op.fusion.copy_now(op.node.tensor("x"), type_of_x(op).extents, *target);
  op.fusion.define(op.result(), {std::move(copy)});
}

void lower_permutation(const OpLowering& op) {
  const std::optional<View> view = view_of_x(op, keeps_order_of_long_dims);
  if (!view) return;
  const std::vector<std::int64_t> order = order_of_dims(op.graph, op.node);
  View permuted = *view;
  for (std::size_t dim = 0; dim < order.size(); ++dim) permuted.dims[dim] = view->dims[order[dim]];
  define_view(op, op.result(), permuted);
}

void lower_squeeze(const OpLowering& op) {
  std::optional<View> view = view_of_x(op);
  if (!view) return;
  std::vector<std::int64_t> dims = op.node.get<std::vector<std::int64_t>>("dim");
  std::sort(dims.rbegin(), dims.rend());
  for (const std::int64_t dim : dims) view->dims.erase(view->dims.begin() + dim);
  define_view(op, op.result(), *view);
}

void lower_unsqueeze(const OpLowering& op) {
  std::optional<View> view = view_of_x(op);
  if (!view) return;
  view->dims.insert(view->dims.begin() + op.node.integer("dim"), {op.exprs.constant(1), op.exprs.constant(1)});
  define_view(op, op.result(), *view);
}

void lower_expand(const OpLowering& op) {
  if (const std::optional<View> view = view_of_x(op, stretches_nothing))
    define_view(op, op.result(), broadcast(op.exprs, *view, type_of_x(op).extents, op.type().extents));
}

void lower_narrow(const OpLowering& op) {
  if (const std::optional<View> view = view_of_x(op))
    define_view(op, op.result(), part_from(op, *view, op.node.get<Extent>("start").valid, op.result()));
}

void lower_slice(const OpLowering& op) {
  const std::optional<View> view = view_of_x(op);
  if (!view) return;
  const Expr start = op.node.get<Extent>("start").valid;
  define_view(op, op.result(), part_from(op, *view, start, op.result(), op.node.integer("step")));
}

void lower_unfold(const OpLowering& op) {
  if (!view_of_x(op, never)) return;
  // Elements that would be converted as they are read are converted now, once, and not later for each window.
  const View view = op.fusion.memory_of(op.node.tensor("x"));
  View windows = part_from(op, view, op.exprs.constant(0), op.result(), op.node.integer("step"));
  windows.dims.push_back({op.type().extents.back().valid, view.dims[op.node.integer("dim")].stride});
  define_view(op, op.result(), windows);
}

void lower_split(const OpLowering& op) {
  const std::optional<View> view = view_of_x(op, never);
  if (!view) return;
  Expr start = op.exprs.constant(0);
  for (const ValueId result : op.node.results) {
    define_view(op, result, part_from(op, *view, start, result));
    start = op.exprs.add(start, op.graph[result].extents[op.node.integer("dim")].valid);
  }
}

void lower_masked_pad(const OpLowering& op) {
  View inside = op.fusion.memory_of(op.node.tensor("x"));
  Padding padding{.before = {.dtype = i64, .offset = op.exprs.constant(0)},
                  .value = op.fusion.memory_of(op.node.tensor("value"))};
  const std::vector<View::Dim> dims = std::exchange(inside.dims, {});
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    if (op.exprs.is(op.type().extents[dim].valid, 1)) continue;
    inside.dims.push_back(dims[dim]);
    padding.before.dims.push_back({op.node.get<Extents>("before")[dim].valid, op.exprs.constant(0)});
  }
  padding.term = op.fusion.add({.kind = Term::Kind::padded, .dtype = inside.dtype, .node = &op.node, .view = inside});
  Group& group = op.fusion.open_group(op.type().extents);
  op.fusion.define(op.result(), {.term = group.paddings.emplace_back(std::move(padding)).term, .group = &group});
}

}  // namespace tilery::detail

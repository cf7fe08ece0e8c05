#include "jit/lower/short_rows.hpp"

#include <algorithm>
#include <vector>

#include "jit/lower/dim_order.hpp"
#include "jit/lower/steps.hpp"

namespace tilery::detail {
namespace {

constexpr std::int64_t longest_short_row = 63;
constexpr double least_step_elements = 1 << 15;
/// How often a step must read each element of a copy.
constexpr double least_reuse = 32;

/// Copies the dims that `view` is not broadcast along, and `outer` and `inner` in any case, which become the innermost.
View stretched_copy(PlanWriter& writer, const Node* cause, View view, int outer, int inner) {
  ExprPool& exprs = writer.exprs;
  DimOrder dims;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (dim != outer && dim != inner && !exprs.is(view.dims[dim].stride, 0)) dims.push_back(dim);
  }
  dims.insert(dims.end(), {outer, inner});
  Term load{.kind = Term::Kind::load, .dtype = view.dtype, .view = view};
  load.view.dims.clear();
  Value type{.dtype = view.dtype};
  for (const int dim : dims) {
    load.view.dims.push_back(view.dims[dim]);
    type.extents.push_back({view.dims[dim].extent});
  }
  View copy = writer.allocate(type);
  emit_step(writer, {.extents = copy.extents(), .cause = cause, .outputs = {{&load, copy}}});
  for (std::size_t i = 0; i < dims.size(); ++i) view.dims[dims[i]] = copy.dims[i];
  copy.dims = view.dims;
  return copy;
}

}  // namespace

void stretch_small_operands(PlanWriter& writer, const Group& group, std::span<Access> operands) {
  ExprPool& exprs = writer.exprs;
  const int count = group.rank() - (group.axis != Group::no_axis ? 1 : 0);
  if (count < 2) return;
  const std::vector<View*> views = views_of(operands);
  const DimOrder order = order_in_memory(exprs, views, count);
  const int outer = order[count - 2], inner = order[count - 1];
  const View& largest = *std::ranges::max(views, {}, [&](const View* view) { return typical_size(exprs, *view); });
  const double size = typical_size(exprs, largest);
  if (size < least_step_elements || !exprs.is(largest.dims[inner].stride, 1) ||
      exprs.as_constant(largest.dims[inner].extent).value_or(INT64_MAX) > longest_short_row) {
    return;
  }
  std::vector<View*> obstacles;
  for (auto& [view, use] : operands) {
    if (view.dims[outer].stride == exprs.mul(view.dims[inner].stride, view.dims[inner].extent)) continue;
    View stretched = view;
    stretched.dims[outer].stride = stretched.dims[inner].stride = exprs.constant(1);
    if (use != Use::read || view.buffer == BufferId::none || typical_size(exprs, stretched) * least_reuse > size)
      return;
    obstacles.push_back(&view);
  }
  for (View* view : obstacles) *view = stretched_copy(writer, group.cause, *view, outer, inner);
}

}  // namespace tilery::detail

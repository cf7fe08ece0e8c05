#include <algorithm>

#include "jit/lower/short_rows.hpp"
#include "jit/lower/steps.hpp"
#include "jit/lower/vector_work.hpp"

namespace tilery::detail {
namespace {

std::optional<std::int64_t> hinted_task_size(const ExprPool& exprs, const Context& context, const Node& node,
                                             const Graph& graph) {
  if (context.vec_tile.empty()) return std::nullopt;
  const std::vector<ValueId> shaped = node.results.empty() ? node.inputs() : node.results;
  if (shaped.empty()) return std::nullopt;
  const Extents& extents = graph[shaped.back()].extents;
  constexpr std::int64_t longest = 1 << 20, most = std::int64_t{1} << 40;
  std::int64_t size = 1;
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    const std::int64_t bound =
        std::clamp<std::int64_t>(exprs.upper_bound(extents[dim].valid).value_or(longest), 1, longest);
    size = std::min(size * (dim < context.vec_tile.size() ? std::min(context.vec_tile[dim], bound) : bound), most);
  }
  return size;
}

}  // namespace

void align_with_group(ExprPool& exprs, View& view, const Group& group) {
  if (view.rank() < group.rank()) view.dims.insert(view.dims.begin() + group.axis, {Expr::none, exprs.constant(0)});
  for (int dim = 0; dim < group.rank(); ++dim) view.dims[dim].extent = group.extents[dim];
  if (group.axis == Group::no_axis) return;
  std::rotate(view.dims.begin() + group.axis, view.dims.begin() + group.axis + 1, view.dims.end());
}

Step make_vector_step(PlanWriter& writer, const Group& group, Computation work) {
  ExprPool& exprs = writer.exprs;
  for (View* view : views_of(work.operands)) align_with_group(exprs, *view, group);
  stretch_small_operands(writer, group, work.operands);
  Step step = work.outline(writer.graph, group);
  step.work = std::make_shared<VectorWork>(VectorWork{
      .parts = {{lanes::finish_program(work.program(exprs, group)), group.axis != Group::no_axis}},
      .can_fail = group.fallible != nullptr,
      .task_elements = hinted_task_size(exprs, writer.graph.contexts[step.context], *group.cause, writer.graph)});
  step.operands = std::move(work.operands);
  return step;
}

}  // namespace tilery::detail

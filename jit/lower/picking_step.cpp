// The step of a group that holds a `gather` or `index_select`.
#include <algorithm>
#include <utility>

#include "dsl/indexing.hpp"
#include "jit/lower/steps.hpp"
#include "jit/routines/routines.hpp"
#include "jit/vector/picking.hpp"

namespace tilery::detail {
namespace {

/// Its operands are the index with the step's dims, those of the kernel, and for `index_select` the index as it is.
class PickingBody final : public StepBody {
 public:
  PickingBody(std::string_view op, PickingKernel code) : op_(op), code_(std::move(code)) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& core) const override {
    const std::span<const TensorRef> own = operands.subspan(1, code_.element_bytes.size());
    try {
      // As in the routine, a bad row is refused before anything is written, even where the rows are empty.
      if (operands.size() > own.size() + 1) {
        routines::check_indices(operands.back(), own[code_.table].extents[operands[0].rank]);
      }
      code_.run(own, operands[0], core);
    } catch (const Error& error) {
      throw Error("{}: {}", op_, error.what());
    }
  }
  [[nodiscard]] std::string describe() const override { return code_.kernel->describe() + ", picks block by block"; }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return code_.kernel->machine_code(); }

 private:
  std::string_view op_;
  PickingKernel code_;
};

Step make_lone_pick(ExprPool& exprs, const Graph& graph, const Pick& pick, const View& output) {
  Step step = pick.alone;
  const Value& type = graph[pick.term->node->results[0]];
  step.operands.push_back({unsqueezed(exprs, output, valid_extents(type.extents)), Use::write});
  return step;
}

/// Rows that lie whole in the table stay whole.
PickingKernel::Copy way_to_copy(const ExprPool& exprs, const View& firsts, const View& index) {
  const auto has_whole_lines = [&](int dim) {
    return exprs.is(firsts.dims[dim].stride, 1) && exprs.is(index.dims[dim].stride, 0);
  };
  const int columns = firsts.rank() - 1;
  return has_whole_lines(columns - 1) && !has_whole_lines(columns) ? PickingKernel::Copy::along_rows
                                                                   : PickingKernel::Copy::along_columns;
}

/// Whether all that happens along the columns is one sum of the pick, as in a bag of embeddings.
bool only_sums_pick(const ExprPool& exprs, const Group& group, const Computation& work) {
  const Term* pick = group.pick->term;
  const auto is_fine = [&](const Term* term) {
    const bool sums = term->kind == Term::Kind::reduce && term->reduction == Reduction::sum;
    return std::ranges::count(term->operands, pick) > 0 ? sums : term->kind != Term::Kind::reduce;
  };
  const auto varies = [&](const Access& operand) { return !exprs.is(operand.view.dims.back().stride, 0); };
  return group.axis != Group::no_axis && pick->dtype == f32 && pick->node->is(index_select_op) &&
         std::ranges::all_of(work.terms, is_fine) && std::ranges::none_of(work.operands, varies) &&
         std::ranges::count(group.outputs, pick, &Output::term) == 0;
}

/// A view with the classes of strides that the copy has.
View as_copied(ExprPool& exprs, View firsts, PickingKernel::Copy copy) {
  using enum PickingKernel::Copy;
  const Expr pitch = exprs.symbol("pitch"), unit = exprs.constant(1);
  firsts.dims.end()[-2].stride = copy == along_columns ? pitch : unit;
  firsts.dims.back().stride = copy == along_columns ? unit : copy == along_rows ? pitch : exprs.constant(0);
  return firsts;
}

}  // namespace

Step make_picking_step(PlanWriter& writer, const Group& group, Computation work) {
  ExprPool& exprs = writer.exprs;
  const Pick& pick = *group.pick;
  const Node& node = *pick.term->node;
  if (work.terms.size() == 1 && group.outputs.size() == 1)
    return make_lone_pick(exprs, writer.graph, pick, group.outputs[0].view);

  PickingKernel code{.table = static_cast<std::size_t>(std::ranges::find(work.loads, pick.term) - work.loads.begin()),
                     .reduces = group.axis != Group::no_axis};
  View index = pick.index;
  std::vector<View*> views = views_of(work.operands);
  for (const View* view : views) code.element_bytes.push_back(view->element_bytes());
  views.push_back(&index);
  for (View* view : views) align_with_group(exprs, *view, group);
  arrange_dims(exprs, views, code.reduces);

  View table = *views[code.table];
  code.copy =
      pick.index.rank() < group.rank() ? PickingKernel::Copy::one_for_each_row : way_to_copy(exprs, table, index);
  code.takes_partial_sums = code.copy == PickingKernel::Copy::along_rows && only_sums_pick(exprs, group, work);
  *views[code.table] = as_copied(exprs, table, code.copy);
  Step step = work.outline(writer.graph, group);
  code.kernel = compile_kernel(writer, group, work, step).kernel;
  table.dims.push_back(pick.alone.operands[0].view.dims[node.integer("dim")]);
  *views[code.table] = std::move(table);
  step.arithmetic[0].operand = 0;
  step.picking = Picking{.table = static_cast<int>(code.table) + 1, .index = 0, .picked = 0};
  step.operands = std::move(work.operands);
  step.operands.insert(step.operands.begin(), {std::move(index)});
  if (node.is(index_select_op)) step.operands.push_back(pick.alone.operands[1]);
  step.body = std::make_shared<PickingBody>(node.op->name, std::move(code));
  return step;
}

}  // namespace tilery::detail

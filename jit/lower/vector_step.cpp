#include <algorithm>

#include "jit/lower/steps.hpp"
#include "jit/vector/kernel.hpp"
#include "jit/vector/operation_count.hpp"

namespace tilery::detail {
namespace {

class VectorBody final : public StepBody {
 public:
  explicit VectorBody(std::shared_ptr<const VectorKernel> kernel) : kernel_(std::move(kernel)) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& core) const override {
    kernel_->run(operands, core);
  }
  [[nodiscard]] std::string describe() const override { return kernel_->describe(); }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return kernel_->machine_code(); }

 private:
  std::shared_ptr<const VectorKernel> kernel_;
};

/// Gives a view all dims of the group, with the reduced one last.
void align_with_group(ExprPool& exprs, View& view, const Group& group) {
  if (view.rank() < group.rank()) view.dims.insert(view.dims.begin() + group.axis, {Expr::none, exprs.constant(0)});
  for (int dim = 0; dim < group.rank(); ++dim) view.dims[dim].extent = group.extents[dim];
  if (group.axis == Group::no_axis) return;
  std::rotate(view.dims.begin() + group.axis, view.dims.begin() + group.axis + 1, view.dims.end());
}

/// The generated code loops over the last two dims. A long one among the others is a better choice than short rows.
void lengthen_rows(const ExprPool& exprs, std::span<View* const> views) {
  constexpr std::int64_t short_extent = 16;
  const std::vector<Expr> extents = views[0]->extents();
  const auto length = [&](std::size_t dim) { return exprs.upper_bound(extents[dim]).value_or(short_extent + 1); };
  const std::size_t rows = extents.size() - 2;
  if (length(rows) > short_extent || length(rows + 1) > short_extent) return;
  std::size_t longest = rows;
  for (std::size_t dim = 0; dim < rows; ++dim) {
    if (length(dim) > length(longest)) longest = dim;
  }
  for (View* view : views) std::swap(view->dims[longest], view->dims[rows]);
}

bool may_be_large(const ExprPool& exprs, const std::vector<View::Dim>& dims) {
  constexpr std::int64_t large = 1 << 16;
  std::int64_t size = 1;
  for (const View::Dim& dim : dims)
    size = std::min(size * std::min(exprs.upper_bound(dim.extent).value_or(large), large), large);
  return size == large;
}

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

Step make_vector_step(PlanWriter& writer, const Group& group, Computation work) {
  ExprPool& exprs = writer.exprs;
  const std::vector<View*> views = views_of(work.operands);
  for (View* view : views) align_with_group(exprs, *view, group);
  const int mergeable = group.axis == Group::no_axis ? group.rank() : group.rank() - 1;
  for (int dim = mergeable - 2; dim >= 0; --dim) merge_dims(exprs, views, dim);
  for (View* view : views) {
    if (view->dims.empty()) view->dims.push_back({exprs.constant(1), exprs.constant(1)});
    if (view->rank() == 1) view->dims.insert(view->dims.begin(), {exprs.constant(1), exprs.constant(0)});
  }
  lengthen_rows(exprs, views);

  Step step = work.outline(writer.graph, group);
  const std::vector<View::Dim>& dims = views[0]->dims;
  VectorKernelOptions options{
      .name = message("{} {}", writer.graph.name, name_of(writer.plan, step)),
      .max_rows = exprs.upper_bound(dims[dims.size() - 2].extent),
      .max_columns = exprs.upper_bound(dims.back().extent),
      .task_elements = hinted_task_size(exprs, writer.graph.contexts[step.context], *group.cause, writer.graph),
      .is_large = may_be_large(exprs, dims)};
  if (const std::int64_t tuned = writer.next_tiles().task_elements; tuned > 0) options.task_elements = tuned;
  const VectorProgram program = work.program(exprs, group);
  step.operations_per_element = count_float_operations(program);
  step.body = std::make_shared<VectorBody>(compile_vector(program, *writer.options.target, options));
  step.operands = std::move(work.operands);
  return step;
}

}  // namespace tilery::detail

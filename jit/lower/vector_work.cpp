#include "jit/lower/vector_work.hpp"

#include <algorithm>
#include <utility>

#include "jit/lower/dim_order.hpp"
#include "jit/lower/steps.hpp"
#include "jit/vector/operation_count.hpp"
#include "jit/vector/rework.hpp"
#include "jit/vector/sequence.hpp"

namespace tilery::detail {
namespace {

template <class Code>
class VectorBody final : public StepBody {
 public:
  explicit VectorBody(std::shared_ptr<const Code> code) : code_(std::move(code)) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& core) const override {
    code_->run(operands, core);
  }
  [[nodiscard]] std::string describe() const override { return code_->describe(); }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return code_->machine_code(); }

 private:
  std::shared_ptr<const Code> code_;
};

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

/// The dims of `operands` are those of one iteration. It declares their strides, and completes `options`.
std::shared_ptr<const VectorKernel> compile_part(Plan& plan, VectorWork::Part& part, std::span<Access> operands,
                                                 VectorKernelOptions& options) {
  ExprPool& exprs = plan.graph->exprs;
  arrange_dims(exprs, views_of(operands), part.reduces);
  std::vector<VectorOperand> declared;
  for (const Access& operand : operands) declared.push_back(vector_operand(exprs, operand.view));
  lanes::declare_operands(part.flow, std::move(declared));
  const std::vector<View::Dim>& dims = operands[0].view.dims;
  options.max_rows = exprs.upper_bound(dims[dims.size() - 2].extent);
  options.max_columns = exprs.upper_bound(dims.back().extent);
  options.is_large = may_be_large(exprs, dims);
  return compile_vector(part.flow, *plan.options.target, options);
}

std::shared_ptr<const VectorSequence> compile_sequence(Plan& plan, Step& step, VectorKernelOptions options) {
  std::vector<View::Dim> iterations;
  std::vector<Stride> along_iterations;
  for (View* view : views_of(step.operands)) {
    along_iterations.push_back(stride_class(plan.graph->exprs, iterations.emplace_back(view->dims[0])));
    view->dims.erase(view->dims.begin());
  }
  std::vector<VectorSequence::Part> parts;
  std::span<Access> rest = step.operands;
  for (VectorWork::Part& part : step.work->parts) {
    const std::span<Access> own = rest.first(part.flow.operands.size());
    rest = rest.subspan(own.size());
    parts.push_back({compile_part(plan, part, own, options), {}});
    for (const Access& operand : own) parts.back().element_bytes.push_back(operand.view.element_bytes());
  }
  for (std::size_t i = 0; i < iterations.size(); ++i) {
    std::vector<View::Dim>& dims = step.operands[i].view.dims;
    dims.insert(dims.begin(), iterations[i]);
  }
  std::unique_ptr<const lanes::Recurrence> recurrence;
  if (step.work->order == VectorWork::Order::recurrence) {
    recurrence =
        std::make_unique<lanes::Recurrence>(step.work->parts[0].flow, along_iterations, *plan.options.target, options);
  }
  return std::make_shared<VectorSequence>(std::move(parts), std::move(recurrence));
}

void compile_vector_step(Plan& plan, int number) {
  Step& step = plan.steps[number];
  VectorKernelOptions options{.name = message("{} {}", plan.graph->name, name_of(plan, step)),
                              .task_elements = step.work->task_elements};
  if (const auto tuned = plan.tiles.find(number); tuned != plan.tiles.end() && tuned->second.task_elements > 0) {
    options.task_elements = tuned->second.task_elements;
  }
  if (step.work->order == VectorWork::Order::none) {
    step.body =
        std::make_shared<VectorBody<VectorKernel>>(compile_part(plan, step.work->parts[0], step.operands, options));
  } else {
    step.body = std::make_shared<VectorBody<VectorSequence>>(compile_sequence(plan, step, options));
  }
  int first = 0;
  for (const VectorWork::Part& part : step.work->parts) {
    step.arithmetic.push_back({first, count_float_operations(part.flow)});
    first += static_cast<int>(part.flow.operands.size());
  }
  step.work = nullptr;
}

}  // namespace

void arrange_dims(ExprPool& exprs, std::span<View* const> views, bool reduces) {
  follow_memory(exprs, views, reduces);
  for (View* view : views) {
    if (view->dims.empty()) view->dims.push_back({exprs.constant(1), exprs.constant(1)});
    if (view->rank() == 1) view->dims.insert(view->dims.begin(), {exprs.constant(1), exprs.constant(0)});
  }
  lengthen_rows(exprs, views);
}

void compile_vector_steps(Plan& plan) {
  for (int number = 0; number < std::ssize(plan.steps); ++number) {
    try {
      if (plan.steps[number].work != nullptr) compile_vector_step(plan, number);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::overflow) throw;
      throw Error(error.kind(), plan.steps[number].where, "{}", error.cause());
    }
  }
}

}  // namespace tilery::detail

// The step of a group that ends in a `quantize`. A few rows at a time are computed into cache, and rounded from there.
#include <algorithm>
#include <utility>

#include "jit/lower/steps.hpp"
#include "jit/routines/quantization.hpp"
#include "jit/support/memory_pool.hpp"
#include "jit/support/small_buffer.hpp"
#include "jit/vector/drivers.hpp"

namespace tilery::detail {
namespace {

/// Its operands are those of the kernel, with the blocks in place of the last.
class QuantizingBody final : public PiecewiseBody {
 public:
  QuantizingBody(StepKernel code, const BlockFormat& format)
      : PiecewiseBody(std::move(code), "quantises rows in cache"), format_(format) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& core) const override {
    constexpr std::int64_t usual_values = 1 << 12;
    const TensorRef& blocks = operands.back();
    const int rows = blocks.rank - 2;
    const std::int64_t bytes = blocks.extents[rows + 1], columns = bytes / format_.size.bytes * format_.size.values;
    const std::int64_t all_rows = blocks.extents[rows];
    if (std::count(blocks.extents.begin(), blocks.extents.begin() + rows + 1, 0) > 0) return;
    const std::int64_t height =
        std::clamp<std::int64_t>(usual_values / std::max<std::int64_t>(columns, 1), 1, all_rows);
    const std::int64_t strips = lanes::divide_up(all_rows, height);
    std::int64_t count = strips;
    for (int dim = 0; dim < rows; ++dim) count *= blocks.extents[dim];

    const auto run_strips = [&](Core& worker, std::int64_t begin, std::int64_t end) {
      const PooledBlock memory(std::max<std::int64_t>(height * columns, 1) * sizeof(float));
      const SmallBuffer<TensorRef, 12> parts(operands.size());
      StepPosition starts{}, extents{}, strides{};
      extents.fill(1);
      extents[rows + 1] = strides[rows] = columns;
      strides[rows + 1] = 1;
      for (std::int64_t strip = begin; strip < end; ++strip) {
        starts[rows] = strip % strips * height;
        extents[rows] = std::min(height, all_rows - starts[rows]);
        for (std::int64_t dim = rows - 1, rest = strip / strips; dim >= 0; rest /= blocks.extents[dim--])
          starts[dim] = rest % blocks.extents[dim];
        for (std::size_t i = 0; i < operands.size(); ++i) parts[i] = part_of(operands, i, starts, extents);
        const TensorRef values{memory.data(), f32, blocks.rank, extents, strides};
        TensorRef target = std::exchange(parts[operands.size() - 1], values);
        target.extents[rows + 1] = bytes;
        kernel->run({parts.data(), operands.size()}, worker);
        routines::quantize(values, format_, target, worker);
      }
    };
    constexpr lanes::Grain grain{.elements = 1 << 14, .is_exact = false};
    const std::int64_t tasks = lanes::task_count(count, count * height * columns, grain, core);
    tasks == 1 ? run_strips(core, 0, count) : lanes::share_units(core, count, tasks, run_strips);
  }

 private:
  const BlockFormat& format_;
};

}  // namespace

Step make_quantizing_step(PlanWriter& writer, Group group) {
  ExprPool& exprs = writer.exprs;
  const auto [value, term, format, blocks] = *group.quantization;
  group.outputs.push_back({term, {.dtype = f32, .offset = blocks.offset, .dims = blocks.dims}});
  Computation work(group);
  const std::vector<View*> views = views_of(work.operands);
  for (View* view : views) align_with_group(exprs, *view, group);
  for (int dim = group.rank() - 3; dim >= 0; --dim) merge_dims(exprs, views, dim);
  for (View* view : views) {
    if (view->rank() == 1) view->dims.insert(view->dims.begin(), {exprs.constant(1), exprs.constant(0)});
  }
  View target = blocks;
  target.dims = views.back()->dims;
  target.dims.back() = blocks.dims.back();
  views.back()->dims.end()[-2].stride = exprs.symbol("pitch");
  views.back()->dims.back().stride = exprs.constant(1);

  Step step = work.outline(writer.graph, group);
  step.ops.emplace_back("quantize");
  StepKernel code = compile_kernel(writer, group, work, step);
  step.arithmetic[0].operand = 0;  // The blocks have fewer elements than the step.
  step.body = std::make_shared<QuantizingBody>(std::move(code), *format);
  *views.back() = std::move(target);
  step.operands = std::move(work.operands);
  return step;
}

}  // namespace tilery::detail

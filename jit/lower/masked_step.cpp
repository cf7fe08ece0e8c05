// The step of a group that reads through pads. It is cut into boxes in which each such read lies wholly in its tensor
// or wholly in the padding, so one piece of code serves all of them, with no mask in its lanes.
#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/lower/dim_order.hpp"
#include "jit/lower/steps.hpp"
#include "jit/support/memory_pool.hpp"

namespace tilery::detail {
namespace {

/// Its operands are those of the kernel, and then the `before` and the `value` of each padding.
class MaskedBody final : public PiecewiseBody {
 public:
  /// `padded` has the place of each padded operand.
  MaskedBody(StepKernel code, std::vector<std::size_t> padded)
      : PiecewiseBody(std::move(code), "pads as it loads"), padded_(std::move(padded)) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& core) const override {
    TensorRef box = operands[element_bytes.size() - 1];
    StepPosition starts{};
    if (box.size() > 0) run_boxes(operands, box, starts, 0, core);
  }

 private:
  [[nodiscard]] std::span<const TensorRef> padding(std::span<const TensorRef> operands, std::size_t number) const {
    return operands.subspan(element_bytes.size() + 2 * number, 2);
  }

  void run_boxes(std::span<const TensorRef> operands, TensorRef& box, StepPosition& starts, int dim, Core& core) const {
    if (dim == box.rank) return run_box(operands, box, starts, core);
    const std::int64_t extent = operands[element_bytes.size() - 1].extents[dim];
    for (std::int64_t start = 0, end = 0; start < extent; start = end) {
      end = extent;
      for (std::size_t i = 0; i < padded_.size(); ++i) {
        const std::int64_t first = padding(operands, i)[0].extents[dim];
        for (const std::int64_t edge : {first, first + operands[padded_[i]].extents[dim]}) {
          if (edge > start) end = std::min(end, edge);
        }
      }
      starts[dim] = start;
      box.extents[dim] = end - start;
      run_boxes(operands, box, starts, dim + 1, core);
    }
  }

  void run_box(std::span<const TensorRef> operands, const TensorRef& box, const StepPosition& starts,
               Core& core) const {
    std::vector<TensorRef> parts;
    for (std::size_t i = 0; i < element_bytes.size(); ++i) parts.push_back(part_of(operands, i, starts, box.extents));
    std::vector<PooledBlock> fills;
    for (std::size_t i = 0; i < padded_.size(); ++i) {
      StepPosition within{};
      bool is_inside = true;
      for (int dim = 0; dim < box.rank; ++dim) {
        within[dim] = starts[dim] - padding(operands, i)[0].extents[dim];
        is_inside &= within[dim] >= 0 && within[dim] < operands[padded_[i]].extents[dim];
      }
      parts[padded_[i]] = part_of(operands, padded_[i], within, box.extents);
      if (!is_inside) fills.push_back(point_at_copies(parts[padded_[i]], padding(operands, i)[1].data));
    }
    kernel->run(parts, core);
  }

  /// Makes each element of `part` a copy of `value`. The code relies on the strides of 1 in the last two dims.
  static PooledBlock point_at_copies(TensorRef& part, const std::byte* value) {
    std::size_t count = 1;
    for (int dim = 0; dim < part.rank; ++dim) {
      if (dim < part.rank - 2 || part.strides[dim] != 1) part.strides[dim] = 0;
      count += part.strides[dim] * (part.extents[dim] - 1);
    }
    const std::size_t size = size_of(part.dtype), bytes = count * size;
    PooledBlock copies(bytes);
    part.data = copies.data();
    std::memcpy(part.data, value, size);
    for (std::size_t done = size; done < bytes; done *= 2)
      std::memcpy(part.data + done, part.data, std::min(done, bytes - done));
    return copies;
  }

  std::vector<std::size_t> padded_;
};

}  // namespace

Step make_masked_step(PlanWriter& writer, const Group& group, Computation work) {
  ExprPool& exprs = writer.exprs;
  const std::vector<View*> views = views_of(work.operands);
  for (View* view : views) align_with_group(exprs, *view, group);
  const DimOrder order = order_in_memory(exprs, views, group.rank());

  std::vector<std::size_t> padded;
  std::vector<View> befores, values;
  for (const Padding& padding : group.paddings) {
    const auto place = static_cast<std::size_t>(std::ranges::find(work.loads, padding.term) - work.loads.begin());
    if (place == work.loads.size()) continue;
    *views[padded.emplace_back(place)] = padding.term->view;
    befores.push_back(padding.before);
    values.push_back(padding.value);
  }
  std::vector<View*> all = views;
  for (View& before : befores) all.push_back(&before);
  reorder_dims(all, order);

  const auto is_whole = [&](int dim) {
    return std::ranges::all_of(
        padded, [&](std::size_t place) { return views[place]->dims[dim].extent == views.back()->dims[dim].extent; });
  };
  for (int dim = group.rank() - 2; dim >= 0; --dim) {
    if (!is_whole(dim) || !is_whole(dim + 1) || !merge_dims(exprs, views, dim)) continue;
    for (View& before : befores) before.dims.erase(before.dims.begin() + dim);
  }
  if (views[0]->rank() == 1) {
    const Expr zero = exprs.constant(0), one = exprs.constant(1);
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i]->dims.insert(all[i]->dims.begin(), {i < views.size() ? one : zero, zero});
  }

  Step step = work.outline(writer.graph, group);
  step.body = std::make_shared<MaskedBody>(compile_kernel(writer, group, work, step), std::move(padded));
  step.operands = std::move(work.operands);
  for (std::size_t i = 0; i < befores.size(); ++i)
    step.operands.insert(step.operands.end(), {{befores[i]}, {values[i]}});
  return step;
}

}  // namespace tilery::detail

#include "jit/vector/recurrence.hpp"

#include <cstdlib>
#include <utility>

#include "jit/vector/rework.hpp"
#include "jit/vector/script.hpp"

namespace tilery::detail::lanes {
namespace {

/// Whether `count` iterations that are `advance` bytes apart surely share no element of an operand: each stride must
/// step over all that the shorter ones span.
bool moves_clear(const TensorRef& operand, std::int64_t advance, std::int64_t count) {
  const std::int64_t bytes = size_of(operand.dtype);
  const auto stride = [&](int dim) { return std::abs(dim < 0 ? advance : operand.strides[dim] * bytes); };
  const auto steps = [&](int dim) { return (dim < 0 ? count : operand.extents[dim]) - 1; };
  for (int dim = -1; dim < operand.rank; ++dim) {
    if (steps(dim) == 0) continue;
    std::int64_t span = bytes;
    for (int other = -1; other < operand.rank; ++other) {
      if (other != dim && steps(other) > 0 && stride(other) <= stride(dim)) span += stride(other) * steps(other);
    }
    if (stride(dim) < span) return false;
  }
  return true;
}

}  // namespace

Recurrence::Recurrence(Dataflow flow, std::span<const Stride> along_iterations, const Target& target,
                       const VectorKernelOptions& options)
    : uses_(operand_uses(flow)) {
  std::vector<VectorOperand> operands = flow.operands;
  for (std::size_t index = 0; index < operands.size(); ++index) operands[index].along_rows = along_iterations[index];
  declare_operands(flow, std::move(operands));
  const Layout layout{.usual_columns = usual_columns(options), .is_recurrence = true};
  pass_ = std::move(compile_passes(flow, layout, target, options.name).in_order.at(0));
}

bool Recurrence::suits(const Call& call, const Iterations& iterations) const {
  constexpr std::int64_t long_run = 16;
  const bool is_one_row = call.planes * call.rows == 1;
  if (call.planes * call.rows * call.columns > Script::most_elements) return false;
  if (!is_one_row && iterations.count < long_run) return false;
  for (std::size_t index = 0; index < uses_.size(); ++index) {
    const std::int64_t advance = iterations.advances[index];
    const OperandUse& use = uses_[index];
    if (advance == 0 || !(use.is_read || use.is_written)) continue;
    const TensorRef& operand = iterations.first[index];
    if (use.is_written && !moves_clear(operand, advance, iterations.count)) return false;
    // Each row goes through all iterations before the next, which must follow the order of memory.
    for (int dim = 0; !is_one_row && dim + 1 < operand.rank; ++dim) {
      const std::int64_t stride = std::abs(operand.strides[dim] * use.element_bytes);
      if (operand.extents[dim] > 1 && stride != 0 && stride < std::abs(advance)) return false;
    }
  }
  return true;
}

bool Recurrence::try_run(const Iterations& iterations) const {
  const Call call(uses_, iterations.first, true);
  if (call.planes * call.rows * call.columns == 0) return true;
  if (!suits(call, iterations)) return false;
  for (std::int64_t plane = 0; plane < call.planes; ++plane) {
    for (std::int64_t row = 0; row < call.rows; ++row) {
      run_pass(pass_, {0, iterations.count, 0, call.columns}, [&](Source source) {
        const Placement at = call.in_plane(source.index, plane).from(row, 0);
        return Placement{at.address, iterations.advances[source.index], at.column_stride};
      });
    }
  }
  return true;
}

}  // namespace tilery::detail::lanes

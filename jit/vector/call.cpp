#include "jit/vector/call.hpp"

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

[[noreturn]] void throw_wrong_stride(std::size_t operand, std::int64_t stride, std::int64_t declared) {
  throw Error("internal error: operand {} of a vector step has stride {}, but its code is for {}", operand, stride,
              declared);
}

/// The stride of a dim of extent 1 means nothing, so the declared one takes its place.
std::int64_t checked_stride(Stride declared, const TensorRef& tensor, int dim, std::size_t operand) {
  if (declared == Stride::any) return tensor.strides[dim];
  const std::int64_t stride = declared == Stride::unit ? 1 : 0;
  if (tensor.strides[dim] != stride && tensor.extents[dim] > 1 && tensor.size() > 0) {
    throw_wrong_stride(operand, tensor.strides[dim], stride);
  }
  return stride;
}

}  // namespace

std::vector<OperandUse> operand_uses(const Dataflow& flow) {
  std::vector<OperandUse> uses;
  uses.reserve(flow.operands.size());
  for (const VectorOperand& operand : flow.operands) uses.push_back({operand});
  for (const Node& node : flow.nodes) {
    if (node.op != Op::load && node.op != Op::store) continue;
    uses[node.stream].element_bytes = element_bytes(node.format);
    (node.op == Op::load ? uses[node.stream].is_read : uses[node.stream].is_written) = true;
  }
  return uses;
}

Call::Call(std::span<const OperandUse> uses, std::span<const TensorRef> operands, bool may_join_rows)
    : uses_(uses), operands_(operands), placements_(operands.size()) {
  if (operands.size() != uses.size() || operands.empty() || operands[0].rank < 2) {
    throw Error("internal error: a vector step needs {} operands of rank 2 or more", uses.size());
  }
  outer_rank_ = operands[0].rank - 2;
  rows = operands[0].extents[outer_rank_];
  columns = operands[0].extents[outer_rank_ + 1];
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const OperandUse& use = uses[index];
    placements_[index] = {
        reinterpret_cast<std::uintptr_t>(operands[index].data),
        checked_stride(use.declared.along_rows, operands[index], outer_rank_, index) * use.element_bytes,
        checked_stride(use.declared.along_columns, operands[index], outer_rank_ + 1, index) * use.element_bytes};
  }
  merge_outer_dims();
  for (int dim = 0; dim < outer_rank_; ++dim) planes *= operands[0].extents[dim];
  if (may_join_rows && rows > 1) join_rows();
}

void Call::merge_outer_dims() {
  for (; outer_rank_ > 0; --outer_rank_) {
    const int dim = outer_rank_ - 1;
    const std::int64_t extent = operands_[0].extents[dim];
    if (extent == 1) continue;
    const auto adopts_stride = [&](std::size_t index) {
      return rows == 1 && uses_[index].declared.along_rows == Stride::any;
    };
    for (std::size_t index = 0; index < operands_.size(); ++index) {
      if (!adopts_stride(index) && byte_stride(index, dim) != rows * placements_[index].row_stride) return;
    }
    for (std::size_t index = 0; index < operands_.size(); ++index) {
      if (adopts_stride(index)) placements_[index].row_stride = byte_stride(index, dim);
    }
    rows *= extent;
  }
}

void Call::join_rows() {
  for (std::size_t index = 0; index < operands_.size(); ++index) {
    if (placements_[index].row_stride != columns * placements_[index].column_stride) return;
  }
  columns *= rows;
  rows = 1;
}

Placement Call::in_later_plane(int operand, std::int64_t plane) const {
  Placement placement = placements_[operand];
  for (int dim = outer_rank_ - 1; dim > 0; --dim) {
    const std::int64_t extent = operands_[0].extents[dim];
    placement.address += plane % extent * byte_stride(operand, dim);
    plane /= extent;
  }
  placement.address += plane * byte_stride(operand, 0);
  return placement;
}

bool Call::has_aligned_rows(std::size_t operand) const {
  std::uintptr_t offsets = placements_[operand].address | (rows > 1 ? placements_[operand].row_stride : 0);
  for (int dim = 0; dim < outer_rank_; ++dim) offsets |= byte_stride(operand, dim);
  return offsets % 64 == 0;
}

void throw_fault(Fault fault) { throw Error("{}: integer division by zero", fault); }

}  // namespace tilery::detail::lanes

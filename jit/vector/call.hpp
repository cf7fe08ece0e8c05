#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/step/tensor_ref.hpp"
#include "jit/support/small_buffer.hpp"
#include "jit/vector/pass.hpp"

namespace tilery::detail::lanes {

inline constexpr std::size_t usual_operands = 32;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a <= b ? 1 : (a + b - 1) / b; }

/// A matrix in memory. The strides are in bytes. Addresses are integers, since those of an index point nowhere.
struct Placement {
  std::uintptr_t address;
  std::int64_t row_stride, column_stride;

  [[nodiscard]] Placement from(std::int64_t row, std::int64_t column) const {
    const auto offset = [](std::uintptr_t index, std::uintptr_t stride) { return index * stride; };
    return {address + offset(row, row_stride) + offset(column, column_stride), row_stride, column_stride};
  }
};

/// How a program uses an operand.
struct OperandUse {
  VectorOperand declared;
  int element_bytes = 1;  ///< 1 for an index.
  bool is_read = false;
  bool is_written = false;
};

[[nodiscard]] std::vector<OperandUse> operand_uses(const Dataflow& flow);

/// A part of one plane. It has at least one row, and fewer than 2^31 rows and columns.
struct Window {
  std::int64_t row, rows, column, columns;
};

/// The operands of one run, as a number of planes with rows and columns. Dims that memory allows are merged.
class Call {
 public:
  /// Throws if an operand is not as it was declared.
  Call(std::span<const OperandUse> uses, std::span<const TensorRef> operands, bool may_join_rows);

  std::int64_t planes = 1, rows = 0, columns = 0;

  [[nodiscard]] const OperandUse& use(std::size_t operand) const { return uses_[operand]; }

  /// Its strides, and its address in the first plane.
  [[nodiscard]] const Placement& first(std::size_t operand) const { return placements_[operand]; }
  [[nodiscard]] Placement in_plane(int operand, std::int64_t plane) const {
    return plane == 0 ? placements_[operand] : in_later_plane(operand, plane);
  }

  /// Whether every row of an operand starts at a multiple of 64 bytes.
  [[nodiscard]] bool has_aligned_rows(std::size_t operand) const;

 private:
  [[nodiscard]] Placement in_later_plane(int operand, std::int64_t plane) const;
  [[nodiscard]] std::int64_t byte_stride(std::size_t operand, int dim) const {
    return operands_[operand].strides[dim] * uses_[operand].element_bytes;
  }
  void merge_outer_dims();
  void join_rows();

  std::span<const OperandUse> uses_;
  std::span<const TensorRef> operands_;
  int outer_rank_ = 0;
  SmallBuffer<Placement, usual_operands> placements_;
};

[[noreturn]] void throw_fault(Fault fault);

inline Cursor cursor_of(const Pass& pass, const Placement& at) {
  return pass.lanes_along_rows ? Cursor{at.address, at.column_stride, at.row_stride}
                               : Cursor{at.address, at.row_stride, at.column_stride};
}

/// Runs a pass over a window. `locate` gives the `Placement` of the window for a `Source`.
template <class Locate>
void run_pass(const Pass& pass, const Window& window, const Locate& locate) {
  const SmallBuffer<Cursor, usual_operands> cursors(pass.sources.size());
  for (std::size_t stream = 0; stream < pass.sources.size(); ++stream) {
    cursors[stream] = cursor_of(pass, locate(pass.sources[stream]));
  }
  const Fault fault = pass.lanes_along_rows ? pass.code->run(cursors.data(), window.columns, window.rows)
                                            : pass.code->run(cursors.data(), window.rows, window.columns);
  if (fault != nullptr) throw_fault(fault);
}

}  // namespace tilery::detail::lanes

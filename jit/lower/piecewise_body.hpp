// What the steps share that run a vector kernel piece by piece.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/plan/plan.hpp"
#include "jit/vector/kernel.hpp"

namespace tilery::detail {

using StepPosition = std::array<std::int64_t, max_step_rank>;

struct StepKernel {
  std::shared_ptr<const VectorKernel> kernel;
  std::vector<int> element_bytes;  ///< Of each of its operands.
};

class PiecewiseBody : public StepBody, protected StepKernel {
 public:
  /// `method` ends its line in `explain`.
  PiecewiseBody(StepKernel code, std::string_view method) : StepKernel(std::move(code)), method_(method) {}

  [[nodiscard]] std::string describe() const override { return message("{}, {}", kernel->describe(), method_); }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return kernel->machine_code(); }

 protected:
  /// A box of the operand at `place`. It may lie outside the operand, as long as it is not read.
  [[nodiscard]] TensorRef part_of(std::span<const TensorRef> operands, std::size_t place, const StepPosition& starts,
                                  const StepPosition& extents) const {
    TensorRef part = operands[place];
    std::uint64_t offset = 0;
    for (int dim = 0; dim < part.rank; ++dim) offset += static_cast<std::uint64_t>(starts[dim]) * part.strides[dim];
    part.data = displaced(part.data, static_cast<std::int64_t>(offset * element_bytes[place]));
    part.extents = extents;
    return part;
  }

 private:
  std::string_view method_;
};

}  // namespace tilery::detail

// The body of a serial loop, run for many iterations in one call.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/vector/kernel.hpp"
#include "jit/vector/recurrence.hpp"

namespace tilery::detail {

/// Safe to run from many threads at once.
class VectorSequence {
 public:
  struct Part {
    std::shared_ptr<const VectorKernel> kernel;
    std::vector<int> element_bytes;  ///< Of each operand. 1 for an index.
  };

  /// A `recurrence` does the same as the only part, and runs instead where it suits the operands.
  VectorSequence(std::vector<Part> parts, std::unique_ptr<const lanes::Recurrence> recurrence);

  /// The operands of all parts, each with a dim in front that counts the iterations.
  void run(std::span<const TensorRef> operands, Core& core) const;

  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::vector<MachineCode> machine_code() const;

 private:
  /// False, with nothing done, if some part cannot be scripted.
  bool run_script(const lanes::Iterations& iterations, Core& core) const;

  std::vector<Part> parts_;
  std::unique_ptr<const lanes::Recurrence> recurrence_;
};

}  // namespace tilery::detail

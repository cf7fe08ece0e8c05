#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/vector/call.hpp"
#include "jit/vector/kernel.hpp"

namespace tilery::detail::lanes {

/// The operands of many iterations of a loop.
struct Iterations {
  std::int64_t count;
  std::span<const TensorRef> first;
  std::span<const std::int64_t> advances;  ///< The bytes from one iteration to the next.
};

/// A program without reductions as one compiled loop, whose outer steps are the iterations of a serial loop. An
/// operand that is loaded and stored but does not move is its state, which the back end may keep in registers.
class Recurrence {
 public:
  /// `flow` is declared for one iteration, and `along_iterations` has an entry for each of its operands.
  /// No operand may share memory with another that is written.
  Recurrence(Dataflow flow, std::span<const Stride> along_iterations, const Target& target,
             const VectorKernelOptions& options);

  /// False, with nothing done, if the operands must go, or go faster, one whole iteration at a time.
  [[nodiscard]] bool try_run(const Iterations& iterations) const;

  [[nodiscard]] std::vector<MachineCode> machine_code() const { return pass_.code->machine_code(); }

 private:
  [[nodiscard]] bool suits(const Call& call, const Iterations& iterations) const;

  std::vector<OperandUse> uses_;
  Pass pass_;
};

}  // namespace tilery::detail::lanes

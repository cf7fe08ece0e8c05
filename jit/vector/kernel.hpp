#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/step/core.hpp"
#include "jit/step/target.hpp"
#include "jit/step/tensor_ref.hpp"
#include "jit/vector/dataflow.hpp"

namespace tilery::detail {

namespace lanes {
class Script;
}

struct VectorKernelOptions {
  std::string name{};                           ///< For `perf` and `explain`.
  std::optional<std::int64_t> max_rows{};       ///< A bound on the rows of every call, if one is known.
  std::optional<std::int64_t> max_columns{};    ///< Likewise.
  std::optional<std::int64_t> task_elements{};  ///< The user's hint for the size of one task.
  bool is_large = false;                        ///< A call may have more elements than the second cache holds.
};

/// The length of rows that is short and likely enough to get code of its own, or 0.
inline int usual_columns(const VectorKernelOptions& options) {
  return options.max_columns.value_or(0) <= 64 ? static_cast<int>(options.max_columns.value_or(0)) : 0;
}

/// A compiled vector step. Safe to run from many threads at once.
class VectorKernel {
 public:
  virtual ~VectorKernel() = default;

  /// The operands come in the program's order and all have the same extents, of rank 2 or more. Large calls are split
  /// over the idle cores. An integer division by zero throws an `Error` that names the op.
  virtual void run(std::span<const TensorRef> operands, Core& core) const = 0;

  /// For a program without reductions, such as a matmul's epilogue: runs on this thread and takes no scratch.
  virtual void run_block(std::span<const TensorRef> operands) const = 0;

  /// Adds to `script` what `run` would do. False if that is more than a few runs of compiled loops.
  [[nodiscard]] virtual bool add_to_script(std::span<const TensorRef> operands, lanes::Script& script) const = 0;

  /// One line for `explain`, such as "3 sweeps, lanes along columns".
  [[nodiscard]] virtual std::string describe() const = 0;
  /// The end of that line, such as ", calls scalar code for pow". Empty if every op has a vector form.
  [[nodiscard]] virtual std::string describe_scalar_calls() const = 0;
  [[nodiscard]] virtual std::vector<MachineCode> machine_code() const = 0;
};

/// Equal programs share their code.
[[nodiscard]] std::shared_ptr<const VectorKernel> compile_vector(lanes::Dataflow flow, const Target& target,
                                                                 const VectorKernelOptions& options);
[[nodiscard]] inline std::shared_ptr<const VectorKernel> compile_vector(const VectorProgram& program,
                                                                        const Target& target,
                                                                        const VectorKernelOptions& options) {
  return compile_vector(lanes::finish_program(program), target, options);
}

}  // namespace tilery::detail

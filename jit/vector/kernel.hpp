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
#include "jit/vector/program.hpp"

namespace tilery::detail {

struct VectorKernelOptions {
  std::string name{};                           ///< For `perf` and `explain`.
  std::optional<std::int64_t> max_rows{};       ///< A bound on the rows of every call, if one is known.
  std::optional<std::int64_t> max_columns{};    ///< Likewise.
  std::optional<std::int64_t> task_elements{};  ///< The user's hint for the size of one task.
  bool is_large = false;                        ///< A call may have more elements than the second cache holds.
};

/// A compiled vector step. Safe to run from many threads at once.
class VectorKernel {
 public:
  virtual ~VectorKernel() = default;

  /// The operands come in the program's order and all have the same extents, of rank 2 or more. Large calls are split
  /// over the idle cores. An integer division by zero throws an `Error` that names the op.
  virtual void run(std::span<const TensorRef> operands, Core& core) const = 0;

  /// For a program without reductions, such as a matmul's epilogue: runs on this thread and takes no scratch.
  virtual void run_block(std::span<const TensorRef> operands) const = 0;

  /// One line for `explain`, such as "3 sweeps, lanes along columns".
  [[nodiscard]] virtual std::string describe() const = 0;
  /// The end of that line, such as ", calls scalar code for pow". Empty if every op has a vector form.
  [[nodiscard]] virtual std::string describe_scalar_calls() const = 0;
  [[nodiscard]] virtual std::vector<MachineCode> machine_code() const = 0;
};

/// Equal programs share their code.
[[nodiscard]] std::shared_ptr<const VectorKernel> compile_vector(const VectorProgram& program, const Target& target,
                                                                 const VectorKernelOptions& options);

}  // namespace tilery::detail

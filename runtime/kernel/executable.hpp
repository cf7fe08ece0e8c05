#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/compile.hpp"
#include "jit/plan/code.hpp"
#include "runtime/execute/executor.hpp"
#include "runtime/kernel/constants.hpp"
#include "runtime/kernel/kernel.hpp"

namespace tilery::detail {

/// A compiled kernel with all that it takes to run it on arrays. Safe to run from many threads at once.
class Executable {
 public:
  explicit Executable(Compiled compiled);

  [[nodiscard]] const Plan& plan() const { return compiled_.plan; }
  [[nodiscard]] const std::optional<Plan>& prelude() const { return compiled_.prelude; }
  [[nodiscard]] const Code& code() const { return code_; }

  /// New arrays for what the kernel returns.
  [[nodiscard]] std::vector<Array> allocate_results(ArgumentSpan args) const;
  /// The observer and the log do not see the prelude.
  void run(ArgumentSpan args, std::span<const Array> results, DeviceCore& core, RunObserver* observer = nullptr,
           KernelLog* log = nullptr) const;
  /// Does the work on constants that the first run would do.
  void pack(ArgumentSpan args, DeviceCore& core) const;

 private:
  class Bindings;

  [[nodiscard]] std::shared_ptr<const std::vector<Array>> folded_constants(ArgumentSpan args, DeviceCore& core) const;

  Compiled compiled_;
  Code code_;
  std::optional<Code> prelude_code_;
  std::vector<bool> is_packed_;       ///< For each parameter, whether a matmul wants packed copies of it.
  std::vector<std::size_t> weights_;  ///< The parameters that the prelude reads.
  mutable FoldedConstants folded_;
};

}  // namespace tilery::detail

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/compile.hpp"
#include "jit/plan/code.hpp"
#include "runtime/execute/executor.hpp"
#include "runtime/kernel/weight_checks.hpp"

namespace tilery::detail {

/// A compiled kernel with all that it takes to run it on arrays. Safe to run from many threads at once.
class Executable {
 public:
  explicit Executable(Compiled compiled);

  [[nodiscard]] const Plan& plan() const { return compiled_.plan; }
  [[nodiscard]] const std::optional<Plan>& prelude() const { return compiled_.prelude; }
  [[nodiscard]] const Code& code() const { return code_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Fold>>& folds() const { return folds_; }

  /// New arrays for what the kernel returns.
  [[nodiscard]] std::vector<Array> allocate_results(ArgumentSpan args) const;
  /// The observer and the log do not see the prelude.
  NewWeight run(ArgumentSpan args, std::span<const Array> results, DeviceCore& core, RunObserver* observer = nullptr,
                KernelLog* log = nullptr) const;
  /// Does the work on constants that the first run would do, unless a queued launch has yet to write one.
  void pack(ArgumentSpan args, DeviceCore& core) const;

 private:
  class Bindings;

  /// The weights and folded values of one run.
  struct Constants {
    std::vector<std::shared_ptr<Weight>> weights;  ///< For each parameter of the plan, or none at all.
    std::vector<Array> folded;
    NewWeight first_new;
  };

  [[nodiscard]] Constants prepare_constants(ArgumentSpan args, DeviceCore& core) const;
  [[nodiscard]] std::vector<Array> fold(ArgumentSpan args, Weights weights, DeviceCore& core) const;

  Compiled compiled_;
  Code code_;
  std::optional<Code> prelude_code_;
  std::vector<std::shared_ptr<Fold>> folds_;
  std::vector<bool> is_derived_from_;  ///< For each parameter, whether it is packed or folded.
};

}  // namespace tilery::detail

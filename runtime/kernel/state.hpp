#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "jit/support/fork_safe_mutex.hpp"
#include "runtime/kernel/kernel.hpp"
#include "runtime/kernel/variant.hpp"
#include "runtime/options/settings.hpp"
#include "runtime/verify/goldens.hpp"

namespace tilery::detail {

/// What the copies of a `Kernel` share. Safe to use from many threads.
class KernelState {
 public:
  /// The variants that a kernel keeps. The one that was used longest ago makes room for a new one.
  static constexpr std::size_t most_variants = 256;

  explicit KernelState(KernelSource kernel_source);

  [[nodiscard]] static KernelState& of(const Kernel& kernel) { return *kernel.state_; }

  /// Checks the arguments, and compiles unless that has been done. Threads that need the same variant wait for one.
  [[nodiscard]] std::shared_ptr<const Variant> variant_for(ArgumentSpan args, const Settings& settings);
  /// From now on `variant` is found before any other that serves the same arguments.
  void keep(std::shared_ptr<const Variant> variant);
  [[nodiscard]] int compile_count() const { return compile_count_.load(); }

  /// Launches that have begun or are queued keep the goldens that they had.
  void edit_goldens(FunctionRef<void(Goldens&)> edit);
  /// Null if there are none.
  [[nodiscard]] std::shared_ptr<const Goldens> goldens() const;

  const KernelSource source;
  const std::shared_ptr<RepackWatch> repacking;  ///< Null if it has no constants.
  OptionLayer options;

 private:
  [[nodiscard]] std::mutex& mutex() const;
  [[nodiscard]] std::shared_ptr<const Variant> find(ArgumentSpan args, const CompileOptions& wanted);

  std::vector<std::shared_ptr<const Variant>> variants_;  ///< The latest to be used is first.
  std::shared_ptr<const Goldens> goldens_;
  std::atomic<bool> has_goldens_ = false;
  std::atomic<int> compile_count_ = 0;
  ProcessMutex compiling_;
  OnceEach warned_;  ///< By the line of a warning from tracing.
};

}  // namespace tilery::detail

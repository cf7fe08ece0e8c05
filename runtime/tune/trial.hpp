#pragma once

#include <vector>

#include "runtime/kernel/variant.hpp"
#include "runtime/tune/search.hpp"

namespace tilery::detail {

/// Runs candidates for one variant on stand-ins for the user's arguments. What the kernel only reads is shared with
/// the user. What it stores to is a copy with the same strides, which has the user's values at the start of each run.
class Trials {
 public:
  /// `args` must outlive this.
  Trials(const Variant& variant, ArgumentSpan args, int cores);

  /// The median of as many runs as fill a millisecond or two.
  [[nodiscard]] double seconds_of(const Executable& candidate) const;

  /// The steps that are worth tuning, by a profile of one run. Those that took longest come first.
  [[nodiscard]] std::vector<StepGroup> find_groups(const Executable& untuned) const;

 private:
  double run_once(const Executable& candidate, KernelLog* log = nullptr) const;

  ArgumentSpan users_;
  std::vector<KernelArgument> own_;
  std::vector<std::size_t> updated_;  ///< The positions of the `inout` arguments.
  std::vector<Array> results_;
  int cores_;
};

}  // namespace tilery::detail

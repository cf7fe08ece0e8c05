// The search for a kernel's fastest tile shapes. See docs/tuning.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "../kernel/kernel.hpp"

namespace tilery {

struct TuneProgress {
  double seconds = 0;  ///< Spent so far.
  int candidates = 0;  ///< Timed so far.
  double speedup = 1;  ///< Of the best of them over the untuned kernel.
};

struct TuneOptions {
  detail::AnyNumber<double> seconds = 5;  ///< The budget. The search ends sooner if nothing is left to try.
  std::function<void(const TuneProgress&)> progress{};  ///< Called after each candidate. It may throw to give up.
};

struct TuneResult {
  double untuned_ms = 0;
  double tuned_ms = 0;  ///< The same as `untuned_ms` if no candidate was clearly faster.
  int candidates = 0;
  std::string tiles{};  ///< A line for each step whose tiles changed.
};

/// Times `kernel` on arguments like these with other tile shapes. Its later calls use the fastest, and so do other
/// processes if the option `tuning_cache` names a file. No argument is changed: the trials store to copies.
TuneResult autotune(const Kernel& kernel, const std::vector<KernelArgument>& args, const TuneOptions& options = {});

}  // namespace tilery

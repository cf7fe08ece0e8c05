#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/device/recording.hpp"
#include "runtime/kernel/state.hpp"

namespace tilery::detail {

class ProbeTape;

/// One launch, with all that was settled when it was asked for. It holds what it needs but the arguments, so that it
/// can wait in a stream while options change and the kernel goes away.
class Call {
 public:
  /// Reads the options, checks the arguments, and compiles if need be.
  Call(KernelState& kernel, ArgumentSpan args);

  /// Tells the arrays that it will write that it is on its way.
  void note_queued(ArgumentSpan args, std::span<const Array> results) const;

  /// Computes, with whatever checks the goldens and options ask for. Throws if one fails.
  void run(ArgumentSpan args, std::span<const Array> results, const Device& device) const;
  void compute(ArgumentSpan args, std::span<const Array> results, const Device& device) const;

  /// Compiles the variant that records the probes.
  void make_tape(const KernelSource& source, ArgumentSpan args);

  std::shared_ptr<const Settings> settings;
  std::shared_ptr<const Variant> variant;
  std::shared_ptr<const Goldens> goldens;
  std::shared_ptr<RepackWatch> repacking;
  std::shared_ptr<const ProbeTape> tape;  ///< Set if a probe prints or has a golden.
  ProfileTicket ticket;

 private:
  /// Null unless the launch is profiled.
  [[nodiscard]] KernelLog* profile_log(int cores) const;
};

}  // namespace tilery::detail

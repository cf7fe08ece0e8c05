// What a launch does beyond computing: goldens, probes, and the options for debugging. docs/debugging.md describes
// them.
#pragma once

#include <map>
#include <span>
#include <string>

#include "runtime/kernel/call.hpp"
#include "runtime/verify/report.hpp"

namespace tilery::detail {

/// See `Kernel::probes`. The call must have a tape.
[[nodiscard]] std::map<std::string, Array> probed_tensors(const Call& call, ArgumentSpan args, const Device& device);

/// `dump_repro` and `verify_passes`, which need the arguments but no launch.
void audit_compilation(const Call& call, ArgumentSpan args);

/// Those, and then the launch with all its checks.
[[nodiscard]] Report audit_launch(const Call& call, ArgumentSpan args, std::span<const Array> results,
                                  const Device& device);

}  // namespace tilery::detail

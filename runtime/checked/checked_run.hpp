// `run_mode = "checked"`. docs/checked-mode.md describes it.
#pragma once

#include <span>

#include "jit/support/function_ref.hpp"
#include "runtime/checked/device_profile.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

class Observer;
class RunObserver;
struct Graph;
struct Plan;

/// Runs a launch once, and shows it to the one of the two observers that is not null.
using ObservedLaunch = FunctionRef<void(RunObserver* of_plan, Observer* of_interpreter)>;

/// Makes a launch of the traced `graph` as a strict device would, and throws at its first fault. `plan` is what the
/// launch runs, or null if it interprets.
void run_checked(const Graph& graph, const Plan* plan, const DeviceProfile& profile, ArgumentSpan args,
                 std::span<const Array> results, ObservedLaunch launch);

}  // namespace tilery::detail

// Runs the code of a plan, for every back end.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/plan/code.hpp"
#include "runtime/array/array.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::detail {

class RunObserver;
struct KernelLog;

/// One entry of `Plan::arguments` for one run.
struct BoundArgument {
  const ArrayLayout* array;  ///< Null for a scalar.
  std::int64_t integer;
  ConstantMemory* constant;  ///< Where a matmul may keep its packed copies, or null.
};

/// New arrays for what the plan returns. `parameters` lacks the entries for those. Throws if the arguments alone break
/// a rule of the kernel.
[[nodiscard]] std::vector<Array> allocate_results(const Code& code, std::span<const BoundArgument> parameters);

/// `log` is null unless the launch is profiled.
void execute(const Code& code, std::span<const BoundArgument> arguments, DeviceCore& core, RunObserver* observer,
             KernelLog* log = nullptr);

}  // namespace tilery::detail

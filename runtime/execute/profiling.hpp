// What the profiler is told of a plan and of its steps.
#pragma once

#include <span>

#include "jit/plan/code.hpp"
#include "runtime/device/recording.hpp"

namespace tilery::detail {

[[nodiscard]] KernelFacts facts_of(const Code& code);

/// Adds one call on these operands to the step that the core has just turned to.
void count_call(CoreLog& log, const Step& step, std::span<const TensorRef> operands);

}  // namespace tilery::detail

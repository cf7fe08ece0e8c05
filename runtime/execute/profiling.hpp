// What the profiler is told of a plan and of its steps.
#pragma once

#include <span>

#include "jit/plan/code.hpp"
#include "runtime/device/recording.hpp"

namespace tilery::detail {

[[nodiscard]] KernelFacts facts_of(const Code& code);

/// Adds one call of `step` on these operands.
void count_call(StepTotals& totals, const Step& step, std::span<const TensorRef> operands);

}  // namespace tilery::detail

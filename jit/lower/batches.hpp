#pragma once

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Lets a loop of small vector steps run many iterations at once, by giving each operand a dim for them:
///     parallel loop i { y[i, :] = f(x[i, :]) }   =>   parallel loop i by n { y[i:i+n, :] = f(x[i:i+n, :]) }
/// In a parallel loop each step takes the whole batch, also within inner loops and branches, and each buffer of the
/// body gets a copy for each iteration. The steps of a serial loop become one, which goes through the batch in order.
/// The loop has just been lowered, so its steps are the plan's last. One that does not qualify stays as it is.
void batch_iterations(Plan& plan, LoopNest& nest);

}  // namespace tilery::detail

// Changes to a finished program, for a step that a loop has taken in.
#pragma once

#include <span>
#include <vector>

#include "jit/vector/dataflow.hpp"

namespace tilery::detail::lanes {

/// Replaces what is known of the operands, and works out anew where each value can differ.
void declare_operands(Dataflow& flow, std::vector<VectorOperand> operands);

/// Makes `flow` go on with `next`, whose operands are the `numbers` of `flow`, and whose loads see the stores so far.
/// Neither has reductions. False, with `flow` spoilt, if `next` loads what was stored in less than a word.
[[nodiscard]] bool append_flow(Dataflow& flow, const Dataflow& next, std::span<const int> numbers);

}  // namespace tilery::detail::lanes

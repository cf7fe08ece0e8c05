#pragma once

#include <span>

#include "jit/lower/group.hpp"
#include "jit/lower/plan_writer.hpp"

namespace tilery::detail {

/// Lets the short rows of a large step merge where only small broadcast operands stand in the way, as the statistics of
/// a group norm do in a channels-last tensor. It emits a stretched copy of each, and has the step read that.
/// The operands have all dims of the step, with a reduced one last.
void stretch_small_operands(PlanWriter& writer, const Group& group, std::span<Access> operands);

}  // namespace tilery::detail

#pragma once

#include <optional>
#include <set>
#include <vector>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Makes one step of the body of a serial loop. The operands of `steps` already have the loop's dim in front.
[[nodiscard]] Step join_in_sequence(std::vector<Step> steps);

/// A recurrence that does the work of a sequence wherever `condition` is true.
struct Chain {
  Step step;
  Expr condition;  ///< That the extents of the parts agree, as those around a padded tile do if the tile is whole.
};

/// Nothing unless each element depends on no other but itself. The `own` buffers do not outlast an iteration.
[[nodiscard]] std::optional<Chain> chain_parts(ExprPool& exprs, const Step& sequence, const std::set<BufferId>& own);

}  // namespace tilery::detail

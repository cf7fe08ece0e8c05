#pragma once

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Gathers the statements of each super-kernel scope into an `Overlap`. Statements outside the scope move before or
/// behind it; one that can do neither splits it. The steps stay as they are, so results do too, bit for bit.
[[nodiscard]] Plan form_super_kernels(Plan plan);

}  // namespace tilery::detail

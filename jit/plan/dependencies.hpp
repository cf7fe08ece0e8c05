#pragma once

#include <vector>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// For each statement of a list, earlier ones that must finish before it starts. Waiting for these, which wait for
/// theirs, is enough for the result of running them in order. Everything waits for the checks before it.
[[nodiscard]] std::vector<std::vector<int>> find_predecessors(const Plan& plan, const Statements& statements);

}  // namespace tilery::detail

#pragma once

#include <string>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// The plan as text: its regions, their loops and steps with tile shapes, and its memory.
[[nodiscard]] std::string explain(const Plan& plan);

}  // namespace tilery::detail

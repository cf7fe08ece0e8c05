// Rough times, to decide whether work is worth sharing between cores. No result depends on them.
#pragma once

#include <span>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Calling another core, moving data to it and waiting for it pays off from about this much work, even between dies.
inline constexpr double worth_sharing_ns = 8000;

/// The time on one core. An extent without a bound counts as a few hundred.
[[nodiscard]] double estimate_ns(const Plan& plan, std::span<const Statement> statements);

}  // namespace tilery::detail

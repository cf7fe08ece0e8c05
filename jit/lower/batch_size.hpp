#pragma once

#include <optional>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// A `Batch` with all that concerns its size, or nothing if one iteration is work enough. The size follows from the
/// extents alone, so the order of a sum within it does not depend on the core count.
[[nodiscard]] std::optional<Batch> size_batch(Plan& plan, const LoopNest& nest);

}  // namespace tilery::detail

#pragma once

#include <memory>

#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// Runs a loop without generating code: each node is a precompiled Highway function over a strip of lanes.
[[nodiscard]] std::unique_ptr<const CompiledLoop> compile_for_highway(const Loop& loop);

}  // namespace tilery::detail::lanes

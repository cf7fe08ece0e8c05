#pragma once

#include <memory>
#include <string>

#include "jit/backends/backend.hpp"
#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// Generates one function for a loop. `backend` is `avx2` or `avx512`.
[[nodiscard]] std::unique_ptr<const CompiledLoop> compile_for_x86(const Loop& loop, Backend backend,
                                                                  const std::string& name);

}  // namespace tilery::detail::lanes

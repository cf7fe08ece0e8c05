#pragma once

#include <memory>
#include <string>

#include "jit/backends/x86/cpu.hpp"
#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// Generates one function for a loop.
[[nodiscard]] std::unique_ptr<const CompiledLoop> compile_for_x86(const Loop& loop, X86Vectors vectors,
                                                                  const std::string& name);

}  // namespace tilery::detail::lanes

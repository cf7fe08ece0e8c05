#pragma once

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Gives each buffer that the plan allocates a place: in local memory if its size has a bound that fits, or else a
/// workspace. Buffers share a place if their lives do not meet. Must follow `form_super_kernels`, which lengthens them.
[[nodiscard]] Plan place_buffers(Plan plan);

}  // namespace tilery::detail

#pragma once

#include <cstdint>
#include <vector>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// The code of one `MicroKernel`: AVX-512 if the traits have 16 lanes, and otherwise AVX2 with VEX encodings only.
[[nodiscard]] std::vector<std::uint8_t> emit_micro_kernel(const MicroKernels::Traits& traits, const MicroShape& shape);

}  // namespace tilery::detail

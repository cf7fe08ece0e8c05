#pragma once

#include "jit/matmul/matmul.hpp"
#include "jit/step/peak_loop.hpp"

namespace tilery::detail {

[[nodiscard]] PeakLoop peak_loop_for(const MatmulType& type, const Target& target);

}  // namespace tilery::detail

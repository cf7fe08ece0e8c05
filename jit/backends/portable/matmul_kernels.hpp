#pragma once

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// What one of Highway's targets offers.
struct HighwayKernels {
  MicroKernels::Traits traits;
  MicroKernel (*find)(bool float_sums, const MicroShape& shape);
};

/// The Highway micro-kernels for this CPU. They multiply floats, or pairs of i16 for integer sums.
[[nodiscard]] MicroKernels& portable_micro_kernels(bool float_sums);

}  // namespace tilery::detail

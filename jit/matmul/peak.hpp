#pragma once

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Runs one whole register block for some microseconds, with no memory to wait for. Timing that gives the peak of
/// whatever instructions these kernels multiply with. Gives its operations, where a multiply-add counts as two.
double multiply_at_peak(MicroKernels& kernels);

}  // namespace tilery::detail

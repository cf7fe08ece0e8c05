#pragma once

#include "jit/backends/backend.hpp"
#include "jit/matmul/matmul.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// The fastest way to multiply this type with what this CPU has. `backend` is avx2 or avx512.
[[nodiscard]] Multiply best_x86_multiply(const MatmulType& type, Backend backend);

/// The generated micro-kernels. They can be made and looked at on any CPU.
[[nodiscard]] MicroKernels& x86_micro_kernels(Multiply multiply, Backend backend);

}  // namespace tilery::detail

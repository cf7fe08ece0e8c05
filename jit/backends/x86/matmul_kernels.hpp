#pragma once

#include "jit/backends/x86/cpu.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// The generated micro-kernels. They can be made and looked at on any CPU.
[[nodiscard]] MicroKernels& x86_micro_kernels(Multiply multiply, X86Vectors vectors);

}  // namespace tilery::detail

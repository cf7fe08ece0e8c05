#pragma once

#include "jit/backends/x86/cpu.hpp"
#include "jit/matmul/quantized/kernels.hpp"

namespace tilery::detail::quantized {

/// Generates them at the first request.
[[nodiscard]] const Kernels& x86_kernels(const Coding& coding, X86Vectors vectors, bool has_vnni);

}  // namespace tilery::detail::quantized

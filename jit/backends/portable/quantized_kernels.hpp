#pragma once

#include "jit/matmul/quantized/kernels.hpp"

namespace tilery::detail::quantized {

/// Those of the best Highway target for this CPU. They read expanded panels only.
[[nodiscard]] const Kernels& portable_kernels(const Coding& coding);

}  // namespace tilery::detail::quantized

#pragma once

#include <memory>

#include "jit/matmul/matmul.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// A matmul step that cuts each call into tiles, shares them between the cores and runs them on `kernels`.
[[nodiscard]] std::shared_ptr<const MatmulKernel> make_matmul_engine(const MatmulType& type, MicroKernels& kernels);

}  // namespace tilery::detail

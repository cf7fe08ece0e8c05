#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Like `widen_rows`, for `k` columns from `first_k` of an `a` that is windows.
void widen_windows(const MatrixProduct& product, std::int64_t first_k, std::int64_t k, Multiply multiply,
                   std::byte* words, std::int64_t stride);

}  // namespace tilery::detail

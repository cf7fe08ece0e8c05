#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Whether micro-kernels do better to read the windows in place, one line of them at a time, than from a copy of many
/// lines. `line` is the product for one such line.
[[nodiscard]] bool has_long_runs(const TensorRef& windows, const MatrixProduct& line);

/// Of such windows: the columns from `first_k` to the end of their run, and how many those are.
[[nodiscard]] std::pair<Matrix, std::int64_t> run_from(const MatrixProduct& product, std::int64_t first_k);

/// Like `widen_rows`, for `k` columns from `first_k` of an `a` that is windows.
void widen_windows(const MatrixProduct& product, std::int64_t first_k, std::int64_t k, Multiply multiply,
                   std::byte* words, std::int64_t stride);

}  // namespace tilery::detail

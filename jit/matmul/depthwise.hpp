#pragma once

#include <memory>

#include "jit/matmul/matmul.hpp"

namespace tilery::detail {

/// A product in which each column has an `a` of its own: `sums[m, n] = Σ a[m, k, n] * b[k, n]`, in f32. A call needs an
/// epilogue, and `windows` with n as a further last dim. The same precompiled code serves every back end.
[[nodiscard]] std::shared_ptr<const MatmulKernel> make_depthwise_engine();

}  // namespace tilery::detail

#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/matrix.hpp"

namespace tilery::detail {

/// The most rows that `multiply_by_dots` takes.
inline constexpr std::int64_t max_dot_rows = 16;

/// The scratch that `multiply_by_dots` needs.
inline constexpr std::int64_t dot_scratch_bytes = 80 << 10;

/// Computes each sum as a dot product of a row of `a` and a column of `b`, which must have adjacent rows. It reads `b`
/// once and in place, which beats transposing it while `a` has few rows. `out` and `addend` may have any strides.
/// The order of a sum's additions depends on `m` and `k` alone. Every back end uses it.
void multiply_by_dots(const MatrixProduct& product, std::byte* scratch);

}  // namespace tilery::detail

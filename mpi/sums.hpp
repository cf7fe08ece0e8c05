#pragma once

#include <cstddef>
#include <cstdint>

#include "dsl/dtype.hpp"

namespace tilery::detail {

/// Sums the columns of a row-major matrix from the top down. Halves are added in f32, and integers wrap.
void sum_in_order(const std::byte* terms, int rows, std::int64_t columns, DType dtype, std::byte* sums);

}  // namespace tilery::detail

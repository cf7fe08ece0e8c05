#pragma once

#include <cstdint>

namespace tilery::detail {

/// The rows of a register block. With two vectors each and two of `b`, they fill the 16 registers of AVX2.
inline constexpr int depthwise_rows = 7;

/// Strides and offsets count elements.
struct DepthwiseTile {
  std::int64_t m, k, n;
  const float* a;
  std::int64_t a_row, a_column;
  const std::int64_t* taps;  ///< The offset in `a` of each position along k.
  const float* b;
  std::int64_t b_row, b_column;
  float* sums;  ///< With adjacent columns.
  std::int64_t sums_row;
};

/// Each sum adds its terms in order, so it does not depend on how the work was cut into tiles.
void sum_depthwise(const DepthwiseTile& tile);

}  // namespace tilery::detail

// Covers rows and columns with register blocks.
#pragma once

#include <cstdint>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Rows cut into strips that differ by at most one row, since a short last one could not keep the multipliers busy.
struct Strips {
  /// For the rows of `product`, which is at least one.
  Strips(const MatrixProduct& product, const MicroKernels::Traits& traits)
      : three_wide(traits.rows_by_three_vectors > 0 && product.n == 3 * std::int64_t{traits.lanes} &&
                   product.b.dtype == f32 && product.m > strip_rows),
        count(three_wide ? pieces(product.m, traits.rows_by_three_vectors) : pieces(product.m, strip_rows)),
        short_rows(count == 1 ? product.m : product.m / count),
        tall(product.m - short_rows * count) {}

  [[nodiscard]] int rows(std::int64_t strip) const { return static_cast<int>(short_rows + (strip < tall ? 1 : 0)); }

  bool three_wide;  ///< Each strip is one block of three vectors. A lone last vector would leave multipliers idle.
  std::int64_t count, short_rows;
  std::int64_t tall;  ///< The first that many have one more row.
};

/// Runs the strips of `call` over that many columns: wide blocks, then single panels, then a partial one.
/// It leaves the pointers of `call` somewhere along the way.
void multiply_strips(MicroKernels& kernels, MicroShape shape, MicroCall& call, std::int64_t columns);

}  // namespace tilery::detail

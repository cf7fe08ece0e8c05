#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "dsl/dtype.hpp"

namespace tilery::detail {

/// Lowering may split a dim, so a step can have more dims than a user's tensor.
inline constexpr int max_step_rank = max_rank + 2;

/// Strided memory as a step sees it at run time. Nothing is initialised, since one is built for each tile.
struct TensorRef {
  std::byte* data;  ///< Element [0, ..., 0]. Aligned to the element type and no further.
  DType dtype;
  int rank;
  std::array<std::int64_t, max_step_rank> extents;
  std::array<std::int64_t, max_step_rank> strides;  ///< In elements. 0 broadcasts; negative is allowed.

  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = 1;
    for (int dim = 0; dim < rank; ++dim) count *= extents[dim];
    return count;
  }
};

}  // namespace tilery::detail

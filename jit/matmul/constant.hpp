#pragma once

#include <cstddef>
#include <cstdint>

#include "dsl/dtype.hpp"

namespace tilery::detail {

/// The memory of a constant, which has no gaps, and its packed copies: one for each layout that it is used in.
///
/// A matmul's `b` is any window on it. If `b` has strides (S, 1), the whole constant is read as a matrix of rows of S,
/// and if (1, S), as its transpose. That matrix is packed once, and the window is an offset into it. So slices, experts
/// and reshapes need no cases of their own. Safe to use from many threads; finding a packed copy takes no lock.
class ConstantMemory {
 public:
  ConstantMemory(const std::byte* data, DType dtype, std::int64_t size);
};

}  // namespace tilery::detail

#pragma once

#include "jit/step/tensor_ref.hpp"

namespace tilery::detail {

/// Makes `slice` what `whole` has at index 0 of its first dim.
inline void set_to_first_slice(TensorRef& slice, const TensorRef& whole) {
  slice.data = whole.data;
  slice.dtype = whole.dtype;
  slice.rank = whole.rank - 1;
  for (int dim = 0; dim < slice.rank; ++dim) {
    slice.extents[dim] = whole.extents[dim + 1];
    slice.strides[dim] = whole.strides[dim + 1];
  }
}

}  // namespace tilery::detail

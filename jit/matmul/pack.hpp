#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/matrix.hpp"

namespace tilery::detail {

/// Panels of `k` rows of `dtype` that lie one after the other.
[[nodiscard]] inline Panels packed_panels(const std::byte* data, DType dtype, std::int64_t k, PanelFormat format) {
  const std::int64_t step_stride = format.columns * format.group * size_of(dtype);
  return {data, step_stride, step_stride * format.steps(k)};
}

/// Copies `k` by `n` of `b`, which has any strides, into panels of its own dtype.
void pack_panels(const Matrix& b, std::int64_t k, std::int64_t n, PanelFormat format, std::byte* panels,
                 std::int64_t panel_stride);

}  // namespace tilery::detail

// Products whose k runs over the last `depth_dims` dims of `a`, in row-major order. Only `multiply_windows_in_place`
// makes them, and only the lowering sees them.
#pragma once

#include "dsl/signature.hpp"

namespace tilery::detail {

inline constexpr OpParameter windowed_matmul_parameters[] = {{"a"},
                                                             {"b"},
                                                             {"depth_dims", Takes::integer},
                                                             {"transpose_a", Takes::flag},
                                                             {"transpose_b", Takes::flag},
                                                             {"alpha", Takes::operand}};
/// `transpose_a` is false.
inline constexpr OpSignature windowed_matmul_op{.name = "windowed_matmul", .parameters = windowed_matmul_parameters};

/// `[..., m, n]`: the sums along k of `a * b`, for f32 tensors of `[..., m, n, k...]` and `[..., 1, n, k]`.
inline constexpr OpSignature depthwise_product_op{.name = "depthwise_product",
                                                  .parameters = std::span(windowed_matmul_parameters).first(3)};

}  // namespace tilery::detail

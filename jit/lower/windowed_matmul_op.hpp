#pragma once

#include "dsl/signature.hpp"

namespace tilery::detail {

inline constexpr OpParameter windowed_matmul_parameters[] = {{"a"},
                                                             {"b"},
                                                             {"transpose_a", Takes::flag},
                                                             {"transpose_b", Takes::flag},
                                                             {"alpha", Takes::operand},
                                                             {"depth_dims", Takes::integer}};
/// A matmul in which k runs over the last `depth_dims` dims of `a`, in row-major order. `transpose_a` is false.
/// Only `multiply_windows_in_place` makes it, and only the lowering sees it.
inline constexpr OpSignature windowed_matmul_op{.name = "windowed_matmul", .parameters = windowed_matmul_parameters};

}  // namespace tilery::detail

#pragma once

#include "dsl/signature.hpp"

namespace tilery::detail {

inline constexpr OpParameter group_scaled_parameters[] = {{"a"},
                                                          {"b"},
                                                          {"transpose_a", Takes::flag},
                                                          {"transpose_b", Takes::flag},
                                                          {"scale"},
                                                          {"offset", Takes::tensor, "null"},
                                                          {"group", Takes::integer},
                                                          {"subtracts", Takes::flag},
                                                          {"offsets_last", Takes::flag}};
/// A matmul whose `b` is i8 or u8 codes. `scale` and `offset` broadcast to `b` with one entry for each `group` along k.
/// Only `fuse_group_scales` makes it, and only the lowering sees it.
inline constexpr OpSignature group_scaled_matmul_op{.name = "group_scaled_matmul",
                                                    .parameters = group_scaled_parameters};

}  // namespace tilery::detail

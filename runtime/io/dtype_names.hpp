#pragma once

#include <string_view>

#include "dsl/dtype.hpp"

namespace tilery::detail {

/// Reads a dtype as people and other tools spell it: "f32", "F32", "float32", "fp32", "torch.float32". An error lists
/// the dtypes.
[[nodiscard]] DType parse_dtype_name(std::string_view name);

}  // namespace tilery::detail

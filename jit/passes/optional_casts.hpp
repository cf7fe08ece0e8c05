#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Keeps in f32 each value that an optional cast rounds to bf16 only for products. It is for a target without the BF16
/// instruction, which would have to widen the value again:
///     matmul(cast(p, bf16, "optional"), v, out_dtype = f32)   =>   matmul(cast(p, f32), v, out_dtype = f32)
[[nodiscard]] Graph skip_optional_casts(Graph graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Lets a product read i8 or u8 codes that have a scale, and perhaps an offset, for each group along k:
///     matmul(a, reshape((cast(codes) + offset) * scale))   =>   group_scaled_matmul(a, codes, scale, offset)
/// The offset may be subtracted, and may come after the scale. Needs decomposed products. Only the lowering
/// knows that op. Weights of 16 bits skip their rounding.
[[nodiscard]] Graph fuse_group_scales(Graph graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Applies the views and `index_select` that follow a `dequantize` to its blocks instead, wherever they keep blocks
/// whole, and lets a product that sums along the blocks read them itself:
///     w = dequantize(q); y = matmul(x, transpose(w[e]))   =>   y = quantized_matmul(x, q[e])
/// Needs decomposed products, and leaves dead code. A product may skip the rounding of its weights to 16 bits.
[[nodiscard]] Graph dequantize_late(Graph graph);

}  // namespace tilery::detail

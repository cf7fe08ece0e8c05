#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Spares the copy of overlapping windows that a `reshape` would make for a product:
///     matmul(reshape(unfold(x)), w)     =>   windowed_matmul(unfold(x), w)
///     sum(reshape(unfold(x)) * w, -1)   =>   depthwise_product(unfold(x), w)
/// Other views may lie between. Needs decomposed products and sums. Only the lowering knows those ops.
[[nodiscard]] Graph multiply_windows_in_place(Graph graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Spells the composite ops in the few that lowering knows, so that they fuse like a user's own:
///     softmax(x)   =>   e = exp(x - amax(x)); e * reciprocal(sum(e))
/// Afterwards a reduction is a `sum`, `prod`, `amax` or `amin` that keeps its one dim and its dtype, and a `matmul` has
/// two matrices, no bias, a constant `alpha`, and gives its sums as they are.
[[nodiscard]] Graph decompose(Graph graph);

/// Spells `cat` and `pad` as stores into new memory, which the steps that compute their parts can then make.
[[nodiscard]] Graph decompose_joins(Graph graph);

}  // namespace tilery::detail

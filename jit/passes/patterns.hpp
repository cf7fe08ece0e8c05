#pragma once

#include <string>
#include <vector>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Replaces known patterns of primitives by the library op that they spell, or by a cheaper spelling:
///     three projections, a scaled product, a mask, a softmax, a product, a merge   =>   multihead_matmul
///     any other softmax between two products, with scales, a mask and reshapes    =>   attention
///     attention with repeated heads of keys and values                            =>   attention that shares them
///     x * cos + cat(-back(x), front(x)) * sin                                     =>   the same, for each half
/// A pattern with an inner value that has another use stays. Results change only by rounding, except that in the
/// first a row whose keys are all masked turns from NaN to zeros.
[[nodiscard]] Graph rewrite_patterns(Graph graph);

/// The names of the ops at the top level of a graph, in order, as `expect_ops` lists them. It leaves out loops, memory
/// and checks, and what a rewrite adds to rearrange constants.
[[nodiscard]] std::vector<std::string> remaining_ops(const Graph& graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Moves a `permute` of a value that has just been computed past the elementwise ops and pads that follow, so that they
/// can join the step that computes it. Where it meets another, the two become one, or none:
///     permute(relu(permute(y, p) + b), inverse of p)   =>   relu(y + permute(b, inverse of p))
/// That keeps the channels last from one convolution to the next. An op stays if another of its operands would have to
/// be read across its order. It changes no result, and leaves dead code.
[[nodiscard]] Graph sink_permutes(Graph graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Computes equal values once, drops repeated checks, and removes dead code.
/// Two reads of memory are equal only if no store to it can run between them.
[[nodiscard]] Graph simplify(Graph graph);

/// Removes the nodes that no output needs. Checks stay.
[[nodiscard]] Graph remove_dead_code(Graph graph);

}  // namespace tilery::detail

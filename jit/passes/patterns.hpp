#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Replaces known patterns of primitives by the library op that they spell.
[[nodiscard]] Graph rewrite_patterns(Graph graph);

}  // namespace tilery::detail

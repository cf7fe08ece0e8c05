#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Puts the nodes of each library op's body in the op's place. Those without a label take the op's name as theirs.
[[nodiscard]] Graph inline_library_ops(Graph graph);

}  // namespace tilery::detail

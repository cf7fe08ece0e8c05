#pragma once

#include <vector>

#include "dsl/graph.hpp"
#include "runtime/kernel.hpp"

namespace tilery::detail {

/// Runs a graph node by node, with no compiler involved. Stores go into the arguments. Gives the returned tensors.
std::vector<Array> interpret(const Graph& graph, ArgumentSpan args);

}  // namespace tilery::detail

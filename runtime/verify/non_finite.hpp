#pragma once

#include <string>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

/// Interprets the graph on copies of `args`, and gives a line each for the first op that made a NaN from operands with
/// none, and the first that made an infinity from finite ones.
[[nodiscard]] std::vector<std::string> non_finite_origins(const Graph& graph, ArgumentSpan args);

}  // namespace tilery::detail

// What the passes and the lowering need to know of an op beyond its signature.
#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Whether its results are elements of its input, which strides can usually reach in place.
[[nodiscard]] bool is_view(const Node& node);

/// Whether some elements of its inputs make it raise an error.
[[nodiscard]] bool can_fail(const Graph& graph, const Node& node);

/// Whether it is a check that fails whenever it runs, so that the rest of its block never does.
[[nodiscard]] bool is_failing_check(const Graph& graph, const Node& node);

}  // namespace tilery::detail

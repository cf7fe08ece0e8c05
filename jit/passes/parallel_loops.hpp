#pragma once

#include <string>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Marks as `parallel` each loop whose iterations are proven independent: it carries nothing, and every memory that it
/// stores to is accessed only in ranges that its counter keeps apart.
[[nodiscard]] Graph find_parallel_loops(Graph graph);

/// What keeps that proof from a loop, such as "it carries an Int". It adds to `exprs`, the graph's pool or a copy.
[[nodiscard]] std::string why_serial(const Graph& graph, ExprPool& exprs, const Node& loop);

}  // namespace tilery::detail

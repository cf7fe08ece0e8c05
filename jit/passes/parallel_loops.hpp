#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Marks as `parallel` each loop whose iterations are proven independent: it carries nothing, and every memory that it
/// stores to is accessed only in ranges that its counter keeps apart.
[[nodiscard]] Graph find_parallel_loops(Graph graph);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Gives each carried tensor a scratch memory, so that it is updated in place like any other:
///     loop (acc = first) { acc = f(acc) }   =>   m = empty; m(all) = first; loop { m(all) = f(m(all)) }
[[nodiscard]] Graph carry_tensors_in_memory(Graph graph);

/// The name of each such memory.
inline constexpr const char* carried_name = "carried";

}  // namespace tilery::detail

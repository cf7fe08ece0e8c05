#pragma once

#include <string>

#include "dsl/graph.hpp"
#include "runtime/kernel.hpp"

namespace tilery::detail {

/// Writes `graph` and its arguments as a case in `folder`, with the interpreter's results as the goldens.
/// The arguments are left as they are.
void save_case(const std::string& folder, const Graph& graph, ArgumentSpan args);

}  // namespace tilery::detail

#pragma once

#include <string>

#include "runtime/cases/program/spelling.hpp"

namespace tilery::detail {

/// The "ops" of a graph as it was traced, as JSON. Its parameters and their extents must have names in `spelling`.
[[nodiscard]] std::string write_ops(const Graph& graph, Spelling& spelling);

}  // namespace tilery::detail

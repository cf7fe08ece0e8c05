#pragma once

#include <optional>

#include "dsl/graph.hpp"

namespace tilery::detail {

struct ConstantSplit {
  std::optional<Graph> prelude;  ///< Has the kernel's parameters, and reads only constants among them.
  Graph rest;                    ///< Has a further constant parameter for each tensor that the prelude returns.
};

/// Moves the work that depends only on `constant` parameters of static shape into a graph that is run once for each
/// set of weights. Views stay, unless they take a copy. So does work that would widen a matrix or spread it out, since
/// reading a narrow weight is what makes it fast.
[[nodiscard]] ConstantSplit split_off_constant_work(Graph graph);

}  // namespace tilery::detail

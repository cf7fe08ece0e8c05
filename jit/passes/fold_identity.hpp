#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// What one result of a prelude is. Preludes that agree on it compute the same from the same arguments.
struct FoldIdentity {
  using Digest = std::array<std::size_t, 2>;

  Digest digest{};                        ///< Of its ops and their arguments, without names or source lines.
  std::vector<std::size_t> parameters{};  ///< Those that it is made from, in order.
};

/// One for each tensor that `prelude` returns. Needs a graph without loops, stores or run-time integers.
[[nodiscard]] std::vector<FoldIdentity> identify_folds(const Graph& prelude);

}  // namespace tilery::detail

#pragma once

#include <optional>
#include <vector>

#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {

/// Interprets a graph on intervals, and leaves `args` as they are. Gives widened bounds for each argument that is
/// stored to and nothing for the others, and then for the returned tensors. Gives no entries at all if an `item()` is
/// in doubt, since the path through the graph then is too.
[[nodiscard]] std::vector<std::optional<Bounds>> interpret_bounds(const Graph& graph, ArgumentSpan args,
                                                                  bool keep_promoted);

}  // namespace tilery::detail

#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Where an update by index of some memory is later stored back to it, stores it at once, so that it runs in place:
///     new = index_copy(cache, i, k); y = f(new); cache(all) = new   =>   new = ...; cache(all) = new; y = f(new)
/// Nothing else may read or write that memory in between. Needs inlined library ops. Results do not change.
[[nodiscard]] Graph store_updates_early(Graph graph);

}  // namespace tilery::detail

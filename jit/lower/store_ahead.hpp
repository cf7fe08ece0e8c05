#pragma once

#include <optional>
#include <span>
#include <vector>

#include "jit/lower/destinations.hpp"

namespace tilery::detail {

/// A store of each element of a value, with nothing before it but checks and rearranging views of that value.
struct StoreAhead {
  Route route{};
  std::vector<const Node*> checks{};
};

/// `later` are the nodes of the block after the one that makes `id`.
[[nodiscard]] std::optional<StoreAhead> find_store_ahead(const Graph& graph, ValueId id, std::span<const Node> later);

}  // namespace tilery::detail

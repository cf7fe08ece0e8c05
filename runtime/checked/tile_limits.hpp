#pragma once

#include "dsl/graph.hpp"
#include "runtime/checked/device_profile.hpp"

namespace tilery::detail {

/// Throws at the first op of a traced graph whose tile hint the device cannot take. The error names the buffer or rule.
void check_tile_hints(const Graph& graph, const DeviceProfile& profile);

struct HintCount {
  int ops = 0;  ///< Those that compute. A library op is one, and has a hint if a matmul in it has.
  int unhinted = 0;
  const Node* first_unhinted = nullptr;
};

/// How much of the graph `check_tile_hints` has nothing to say about.
[[nodiscard]] HintCount count_tile_hints(const Graph& graph);

}  // namespace tilery::detail

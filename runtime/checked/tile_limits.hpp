#pragma once

#include "dsl/graph.hpp"
#include "runtime/checked/device_profile.hpp"

namespace tilery::detail {

/// Throws at the first op of a traced graph whose tile hint the device cannot take. The error names the buffer or rule.
void check_tile_hints(const Graph& graph, const DeviceProfile& profile);

}  // namespace tilery::detail

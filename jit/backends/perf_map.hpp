#pragma once

#include "jit/step/target.hpp"

namespace tilery::detail {

/// While this is on, new code is listed in /tmp/perf-PID.map, where `perf report` finds the names of generated code.
void enable_perf_map(bool enabled);
[[nodiscard]] bool is_perf_map_enabled();

/// Throws if the map cannot be written.
void add_to_perf_map(const MachineCode& code);

}  // namespace tilery::detail

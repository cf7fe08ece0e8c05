// The table of back ends.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "jit/step/target.hpp"

namespace tilery::detail {

/// From the fastest to the slowest, with those that cannot run here.
[[nodiscard]] std::span<const Target* const> all_targets();

/// Those that this build, CPU and OS can run.
[[nodiscard]] std::vector<const Target*> available_targets();

/// The back end of this name. "auto" is the fastest that can run here. Throws if there is none.
[[nodiscard]] const Target& target_named(std::string_view name);

/// Gives `target`, or throws if it cannot run here.
const Target& runnable(const Target& target);

}  // namespace tilery::detail

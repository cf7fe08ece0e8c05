#pragma once

#include <cstdint>
#include <vector>

#include "jit/step/target.hpp"
#include "jit/vector/schedule.hpp"

namespace tilery::detail::lanes {

/// A sweep fetches the rows of an operand as it goes along its own.
struct Prefetch {
  int operand;
  Format format;
  bool of_next_block;      ///< An earlier sweep has already used those of this block.
  std::uint32_t distance;  ///< In elements.
};

/// For each stage. Memory would rest in some sweeps and hold up others, so each gets a share that suits its work.
[[nodiscard]] std::vector<std::vector<Prefetch>> plan_prefetches(const Dataflow& flow, const Schedule& schedule,
                                                                 const Target& target);

}  // namespace tilery::detail::lanes

// How much memory is touched between two uses of an operand, which decides the cache that can still hold it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/device/core_log.hpp"

namespace tilery::detail {

struct WorkingSets {
  /// For each touch: the bytes of all operands since the last touch at its address, each once, with its own. Nothing is
  /// known of the time before the first, so that one gets `all`, as if the touches went round and round.
  std::vector<std::int64_t> before{};
  std::int64_t all = 0;
};

/// The touches are in the order of their times.
[[nodiscard]] WorkingSets find_working_sets(std::span<const Touch> touches);

}  // namespace tilery::detail

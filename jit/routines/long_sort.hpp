// A stable sort by 64-bit keys, for all cores.
#pragma once

#include <cstdint>

#include "jit/step/core.hpp"

namespace tilery::detail::routines {

/// Sets `keys[0, count)` to those of the places from `first` on. The least key comes first in the order.
using MakeKeys = FunctionRef<void(std::int64_t first, std::int64_t count, std::uint64_t* keys)>;

/// Gets the places that have the ranks from `first` on.
using TakeRanks = FunctionRef<void(std::int64_t first, std::int64_t count, const std::uint64_t* places)>;

/// Finds the places of the first `k` ranks among `count`. If it `shares` the work, the callbacks run on any core.
void sort_by_long_keys(std::int64_t count, std::int64_t k, MakeKeys make_keys, TakeRanks take, Core& core, bool shares);

}  // namespace tilery::detail::routines

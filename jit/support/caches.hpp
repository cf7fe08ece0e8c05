#pragma once

#include <cstdint>

namespace tilery::detail {

/// The sizes of one core's data caches, in bytes. Other cores may share the third.
struct CacheSizes {
  std::int64_t l1, l2, l3;
};

/// What the OS reports, or typical sizes where it reports none.
[[nodiscard]] const CacheSizes& cache_sizes();

}  // namespace tilery::detail

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilery::detail {

/// The sizes of one core's data caches, in bytes. Other cores may share the third.
struct CacheSizes {
  std::int64_t l1, l2, l3;
};

/// What the OS reports for `cpus`, or typical sizes where it reports none. Where the first and the last of them differ,
/// each level has the smaller size. `root` is put before each path that is read.
[[nodiscard]] CacheSizes cache_sizes_of(const std::vector<int>& cpus, const std::string& root = "");

/// Those of the device that this thread works for, or else those of the CPUs that the process may use.
[[nodiscard]] const CacheSizes& cache_sizes();

/// Makes `sizes` this thread's `cache_sizes()` for a scope.
class ScopedCacheSizes {
 public:
  explicit ScopedCacheSizes(const CacheSizes& sizes);
  ~ScopedCacheSizes();
  ScopedCacheSizes(const ScopedCacheSizes&) = delete;
  ScopedCacheSizes& operator=(const ScopedCacheSizes&) = delete;

 private:
  const CacheSizes* outer_;
};

}  // namespace tilery::detail

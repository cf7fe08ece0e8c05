#include "jit/support/caches.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "jit/support/cpus.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

constexpr CacheSizes typical_cache_sizes{.l1 = 32 << 10, .l2 = 512 << 10, .l3 = 8 << 20};

constinit thread_local const CacheSizes* scoped_cache_sizes = nullptr;

// sysfs knows what one core can reach. `sysconf` gives the sum over all dies on some AMD CPUs, and 0 on aarch64.
CacheSizes read_cache_sizes(int cpu, const std::string& root) {
  const std::string stem = root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cache/index";
  CacheSizes sizes = typical_cache_sizes;
  for (int index = 0;; ++index) {
    const std::string folder = stem + std::to_string(index);
    int level = 0;
    std::int64_t kibibytes = 0;
    std::string type;
    if (!(std::ifstream(folder + "/level") >> level)) return sizes;
    std::ifstream(folder + "/size") >> kibibytes;
    std::ifstream(folder + "/type") >> type;
    if (kibibytes <= 0 || type == "Instruction") continue;
    if (level == 1) sizes.l1 = kibibytes << 10;
    if (level == 2) sizes.l2 = kibibytes << 10;
    if (level == 3) sizes.l3 = kibibytes << 10;
  }
}

}  // namespace

// Chips with two kinds of core number one kind after the other, so two CPUs tell what a dozen files for each would.
CacheSizes cache_sizes_of(const std::vector<int>& cpus, const std::string& root) {
  if (cpus.empty()) return typical_cache_sizes;
  const CacheSizes first = read_cache_sizes(cpus.front(), root), last = read_cache_sizes(cpus.back(), root);
  return {std::min(first.l1, last.l1), std::min(first.l2, last.l2), std::min(first.l3, last.l3)};
}

const CacheSizes& cache_sizes() {
  if (scoped_cache_sizes != nullptr) return *scoped_cache_sizes;
  return lasting([] { return cache_sizes_of(allowed_cpus()); });
}

ScopedCacheSizes::ScopedCacheSizes(const CacheSizes& sizes) : outer_(std::exchange(scoped_cache_sizes, &sizes)) {}

ScopedCacheSizes::~ScopedCacheSizes() { scoped_cache_sizes = outer_; }

}  // namespace tilery::detail

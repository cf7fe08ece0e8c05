#include "jit/support/caches.hpp"

#include <fstream>
#include <string>

#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

// sysfs knows what one core can reach. `sysconf` gives the sum over all dies on some AMD CPUs, and 0 on aarch64.
CacheSizes read_cache_sizes() {
  CacheSizes sizes{.l1 = 32 << 10, .l2 = 512 << 10, .l3 = 8 << 20};
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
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

const CacheSizes& cache_sizes() {
  return lasting([] { return read_cache_sizes(); });
}

}  // namespace tilery::detail

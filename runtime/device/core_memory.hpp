#pragma once

#include <cstddef>
#include <vector>

#include "runtime/memory_pool.hpp"

namespace tilery::detail {

/// A core's numbered buffers. They grow on demand and stay between launches, since fresh pages are slow to touch.
class CoreMemory {
 public:
  static constexpr std::size_t kept_bytes = std::size_t{256} << 20;

  /// At least `bytes`, aligned to 64. Growing loses the contents.
  [[nodiscard]] std::byte* buffer(std::size_t number, std::size_t bytes) {
    const bool fits =
        number < buffers_.size() && buffers_[number].data() != nullptr && bytes <= buffers_[number].size();
    return fits ? buffers_[number].data() : grow(number, bytes);
  }

  /// Frees the largest buffers until at most `kept_bytes` are left. None may be in use.
  void trim() {
    while (total_bytes_ > kept_bytes) free_largest();
  }

 private:
  std::byte* grow(std::size_t number, std::size_t bytes);
  void free_largest();
  void release(PooledBlock& buffer);

  std::vector<PooledBlock> buffers_;
  std::size_t total_bytes_ = 0;
};

}  // namespace tilery::detail

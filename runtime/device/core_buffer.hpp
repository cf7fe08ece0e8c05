#pragma once

#include <algorithm>
#include <cstddef>

#include "jit/support/memory_pool.hpp"

namespace tilery::detail {

/// One of a core's buffers. It grows on demand and stays between launches, since fresh pages are slow to touch.
class CoreBuffer {
 public:
  static constexpr std::size_t kept_bytes = std::size_t{64} << 20;

  /// At least `bytes`, aligned to 64. Growing loses the contents.
  [[nodiscard]] std::byte* get(std::size_t bytes) {
    if (block_.data() == nullptr || bytes > block_.size()) grow(bytes);
    return block_.data();
  }

  /// Lets go of it if it is too large to keep. It must not be in use.
  void trim() {
    if (block_.size() > kept_bytes) block_ = PooledBlock();
  }

 private:
  void grow(std::size_t bytes) {
    // Extents that creep up from launch to launch must not allocate each time.
    const std::size_t next_step = std::min(block_.size() + block_.size() / 2, kept_bytes);
    block_ = PooledBlock();
    block_ = PooledBlock(std::max({bytes, next_step, std::size_t{1}}));
  }

  PooledBlock block_;
};

}  // namespace tilery::detail

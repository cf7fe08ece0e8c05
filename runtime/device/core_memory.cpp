#include "runtime/device/core_memory.hpp"

#include <algorithm>

namespace tilery::detail {

std::byte* CoreMemory::grow(std::size_t number, std::size_t bytes) {
  if (number >= buffers_.size()) buffers_.resize(number + 1);
  PooledBlock& buffer = buffers_[number];
  // Extents that creep up from launch to launch must not allocate each time.
  const std::size_t next_step = std::min(buffer.size() + buffer.size() / 2, kept_bytes / 2);
  release(buffer);
  buffer = PooledBlock(std::max({bytes, next_step, std::size_t{1}}));
  total_bytes_ += buffer.size();
  return buffer.data();
}

void CoreMemory::free_largest() {
  release(*std::max_element(buffers_.begin(), buffers_.end(),
                            [](const PooledBlock& a, const PooledBlock& b) { return a.size() < b.size(); }));
}

void CoreMemory::release(PooledBlock& buffer) {
  total_bytes_ -= buffer.size();
  buffer = PooledBlock();
}

}  // namespace tilery::detail

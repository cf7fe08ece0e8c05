// A fresh page costs a fault and a clearing, which can take longer than the kernel that fills it. So large blocks are
// kept when they are released, and handed out again. What is kept is bounded in bytes, in blocks, and by the most that
// the process has had in use at once, so memory stays flat under changing sizes.
#pragma once

#include <cstddef>
#include <utility>

namespace tilery::detail {

enum class BlockFill { unspecified, zeros };

/// Memory aligned to 64 bytes that goes back to the pool when this dies. Any thread may release it, and so may a forked
/// child. Under AddressSanitizer nothing is pooled or padded, so that overruns and stale pointers show.
class PooledBlock {
 public:
  PooledBlock() = default;
  /// Throws an `Error` if the memory cannot be had.
  explicit PooledBlock(std::size_t bytes, BlockFill fill = BlockFill::unspecified);
  PooledBlock(PooledBlock&& other) noexcept { *this = std::move(other); }
  PooledBlock& operator=(PooledBlock&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(heap_base_, other.heap_base_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
    return *this;
  }
  ~PooledBlock();

  [[nodiscard]] std::byte* data() const { return data_; }
  /// The bytes that were asked for.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  void* heap_base_ = nullptr;     ///< Set for a small block, which comes from malloc.
  std::size_t mapped_bytes_ = 0;  ///< Set for a large one.
};

/// The bytes that the pool keeps for reuse just now.
[[nodiscard]] std::size_t idle_pool_bytes();

}  // namespace tilery::detail

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "jit/support/function_ref.hpp"
#include "jit/support/memory_pool.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

/// The bytes of a row-major array. Throws if the rank is too high, an extent is negative or the size overflows.
[[nodiscard]] std::int64_t checked_byte_size(const std::vector<std::int64_t>& shape, DType dtype);

/// What the copies of an `Array` share: the memory, and whatever has been derived from its contents, such as packed
/// weights. Safe to use from many threads.
class Storage : public ArrayLayout {
 public:
  /// A new row-major array in a block of the pool.
  [[nodiscard]] static Array allocate(std::vector<std::int64_t> shape, DType dtype, BlockFill fill);

  /// An array on memory that `owner` keeps alive. Of `layout` it reads `data`, `dtype`, `read_only`, `shape` and
  /// `strides` (none for row-major), and throws if they make no sense.
  [[nodiscard]] static Array wrap(ArrayLayout layout, std::shared_ptr<void> owner = nullptr);

  [[nodiscard]] static Storage& of(const Array& array) { return static_cast<Storage&>(*array.layout_); }
  [[nodiscard]] static bool is_shared(const Array& array) { return array.layout_.use_count() > 1; }

  Storage(ArrayLayout layout, PooledBlock block, std::shared_ptr<void> owner);
  ~Storage() {
    if (is_watched_) stop_watching();
  }

  /// What keeps the memory of a wrapped array alive, or null.
  [[nodiscard]] const std::shared_ptr<void>& owner() const { return owner_; }

  /// What has been derived from the elements since they were last written, or null.
  [[nodiscard]] std::shared_ptr<void> attachment() const;

  /// The attachment, which `make` gives if there is none. No lock is held meanwhile, so two threads may both make one;
  /// both get the first. One that was made during a write is not kept. It must not hold this storage's `Array`.
  [[nodiscard]] std::shared_ptr<void> attach(FunctionRef<std::shared_ptr<void>()> make);

  /// Call after a write. Drops the attachment of every array that shares an element. Those who hold one keep it.
  void note_written() {
    if (awaits_write()) awaits_write_ = false;
    if (clear_as_of_ != attachments_begun) drop_attachments_on_this_memory();
  }

  /// Says that a queued launch will write the elements, so that nothing is worth deriving from them yet.
  void note_queued_write() { awaits_write_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool awaits_write() const { return awaits_write_; }

 private:
  void drop_attachments_on_this_memory();
  void stop_watching();

  static inline constinit std::atomic<std::uint64_t> attachments_begun = 0;

  PooledBlock block_;
  std::shared_ptr<void> owner_;
  std::atomic<std::uint64_t> clear_as_of_;  ///< At this count of `attachments_begun`, none depended on its memory.
  std::atomic<bool> awaits_write_ = false;
  bool is_watched_ = false;
  std::uint64_t writes_ = 0;          ///< Since it has been watched.
  std::shared_ptr<void> attachment_;  ///< Last, so that it dies before the memory that it may point into.
};

}  // namespace tilery::detail

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/array/array.hpp"
#include "runtime/array/memory_pool.hpp"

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

  Storage(ArrayLayout layout, PooledBlock block, std::shared_ptr<void> owner);

  /// What keeps the memory of a wrapped array alive, or null.
  [[nodiscard]] const std::shared_ptr<void>& owner() const { return owner_; }

  /// Never 0 and never reused in this process, unlike an address.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] std::uint64_t version() const { return version_.load(); }

  /// Raises the version and drops the attachments. Those who hold one keep it.
  void note_written() {
    ++version_;
    if (has_attachments_.load()) drop_attachments();
  }

  /// The attachment under `key`, or null.
  [[nodiscard]] std::shared_ptr<void> find(std::uint64_t key) const;

  /// The attachment under `key`; if there is none, `make()` gives it as a `std::shared_ptr<T>`. No lock is held
  /// meanwhile, so two threads may both make one; both get the first. It must not hold this storage's `Array`.
  template <class T, class Make>
  [[nodiscard]] std::shared_ptr<T> find_or_attach(std::uint64_t key, const Make& make) {
    if (std::shared_ptr<void> found = find(key)) return std::static_pointer_cast<T>(std::move(found));
    const std::uint64_t made_from = version();
    return std::static_pointer_cast<T>(attach(key, make(), made_from));
  }

 private:
  using Attachments = std::vector<std::pair<std::uint64_t, std::shared_ptr<void>>>;

  std::shared_ptr<void> attach(std::uint64_t key, std::shared_ptr<void> value, std::uint64_t made_from);
  void drop_attachments();

  PooledBlock block_;
  std::shared_ptr<void> owner_;
  std::uint64_t id_;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<bool> has_attachments_ = false;
  Attachments attachments_;  ///< Last, so that they die before the memory that they may point into.
};

}  // namespace tilery::detail

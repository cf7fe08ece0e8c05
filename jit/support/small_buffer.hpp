#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace tilery::detail {

/// Uninitialised items, aligned to 64. They lie on the stack, so that only an unusually large count allocates.
template <class Item, std::size_t InlineCount>
class SmallBuffer {
 public:
  explicit SmallBuffer(std::size_t count) {
    if (count <= InlineCount) return;
    heap_ = std::make_unique_for_overwrite<Chunk[]>(count / InlineCount + 1);
    items_ = reinterpret_cast<Item*>(heap_.get());
  }

  [[nodiscard]] Item* data() const { return items_; }
  Item& operator[](std::size_t index) const { return items_[index]; }

 private:
  struct alignas(64) Chunk {
    std::array<Item, InlineCount> items;
  };

  Chunk inline_;
  std::unique_ptr<Chunk[]> heap_;
  Item* items_ = inline_.items.data();
};

}  // namespace tilery::detail

#pragma once

#include <cstddef>

#include "runtime/array/array.hpp"

/// Zeroed memory between two pages that fault. Sanitizers cannot see into generated code, but the processor can.
/// A page takes no memory until it is touched.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t least_bytes);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  [[nodiscard]] std::byte* begin() const { return begin_; }
  [[nodiscard]] std::byte* end() const { return begin_ + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  template <class Element>
  [[nodiscard]] Element& at(std::int64_t index) const {
    return reinterpret_cast<Element*>(begin_)[index];
  }

  /// A row-major copy of `array` that ends where the memory does, or else starts where it does.
  [[nodiscard]] tilery::Array hold(const tilery::Array& array, bool at_end = true) const;

 private:
  std::byte* begin_ = nullptr;
  std::size_t size_;
};

#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>

namespace tilery::detail::step_test {

/// Gigabytes of zeros, which take memory only where they are written.
class SparseMemory {
 public:
  explicit SparseMemory(std::int64_t bytes)
      : bytes_(bytes),
        mapped_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (mapped_ == MAP_FAILED) throw std::runtime_error("cannot map sparse memory");
    madvise(mapped_, bytes, MADV_HUGEPAGE);  // Far fewer faults, where it is granted.
  }
  SparseMemory(const SparseMemory&) = delete;
  SparseMemory& operator=(const SparseMemory&) = delete;
  ~SparseMemory() { munmap(mapped_, bytes_); }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(mapped_); }

  template <class Element>
  [[nodiscard]] Element& at(std::int64_t index) const {
    return static_cast<Element*>(mapped_)[index];
  }

 private:
  std::size_t bytes_;
  void* mapped_;
};

}  // namespace tilery::detail::step_test

#include "tests/support/guarded_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "dsl/error.hpp"
#include "runtime/verify/views.hpp"

namespace {

std::size_t guard_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace

GuardedMemory::GuardedMemory(std::size_t least_bytes) : size_((least_bytes / guard_bytes() + 1) * guard_bytes()) {
  void* const pages =
      mmap(nullptr, size_ + 2 * guard_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages != MAP_FAILED) begin_ = static_cast<std::byte*>(pages) + guard_bytes();
  if (begin_ == nullptr || mprotect(begin_, size_, PROT_READ | PROT_WRITE) != 0)
    throw tilery::Error("cannot map {} bytes", size_);
}

GuardedMemory::~GuardedMemory() { munmap(begin_ - guard_bytes(), size_ + 2 * guard_bytes()); }

tilery::Array GuardedMemory::hold(const tilery::Array& array, bool at_end) const {
  void* const data = at_end ? end() - array.size() * size_of(array.dtype()) : begin();
  const tilery::Array copy = tilery::Array::view(data, array.dtype(), array.shape());
  tilery::detail::copy_into(copy, array);
  return copy;
}

#include "jit/backends/x86/code_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <system_error>
#include <vector>

#include "dsl/error.hpp"
#include "jit/backends/perf_map.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t arena_bytes = std::size_t{16} << 20;

[[noreturn]] void fail(std::string_view action) {
  const int cause = errno;
  throw Error("cannot {} memory for generated code: {}; the backend \"highway\" needs none", action,
              std::generic_category().message(cause));
}

void protect(std::uint8_t* pages, std::size_t bytes, int access) {
  if (mprotect(pages, bytes, access) != 0) fail("protect");
}

/// Blocks whose sizes are powers of two. Free ones stay executable like their neighbours, so that the OS keeps one
/// mapping for each arena however many blocks come and go.
class CodePages {
 public:
  static CodePages& instance() {
    return lasting([] { return CodePages(); });
  }

  std::uint8_t* take(std::size_t bytes, bool may_reuse) {
    const std::lock_guard lock(fork_safe_mutex<CodePages>());
    std::vector<std::uint8_t*>& free = free_blocks(bytes);
    if (may_reuse && !free.empty()) {
      std::uint8_t* const block = free.back();
      free.pop_back();
      return block;
    }
    if (unused_.size() < bytes) unused_ = map_arena(std::max(bytes, arena_bytes));
    std::uint8_t* const block = unused_.data();
    unused_ = unused_.subspan(bytes);
    return block;
  }

  void give_back(std::uint8_t* block, std::size_t bytes) {
    const std::lock_guard lock(fork_safe_mutex<CodePages>());
    free_blocks(bytes).push_back(block);
  }

 private:
  static std::span<std::uint8_t> map_arena(std::size_t bytes) {
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("map");
    auto* const arena = static_cast<std::uint8_t*>(memory);
    arena[0] = 0;  // Linux only joins the pieces of a mapping again if it was written to before it was split.
    protect(arena, bytes, PROT_READ | PROT_EXEC);
    return {arena, bytes};
  }

  std::vector<std::uint8_t*>& free_blocks(std::size_t bytes) { return free_by_size_.at(std::countr_zero(bytes)); }

  std::span<std::uint8_t> unused_;
  std::array<std::vector<std::uint8_t*>, 64> free_by_size_;
};

}  // namespace

ExecutableCode::ExecutableCode(std::string name, std::span<const std::uint8_t> bytes, std::size_t data_bytes)
    : name_(std::move(name)), instruction_bytes_(bytes.size() - data_bytes), pages_(nullptr, {0, false}) {
  const std::size_t block_bytes = std::bit_ceil(std::max(bytes.size(), page_bytes));
  const bool is_listed = is_perf_map_enabled();
  pages_ = {CodePages::instance().take(block_bytes, !is_listed), {block_bytes, is_listed}};
  protect(pages_.get(), block_bytes, PROT_READ | PROT_WRITE);
  std::copy(bytes.begin(), bytes.end(), pages_.get());
  protect(pages_.get(), block_bytes, PROT_READ | PROT_EXEC);
  if (is_listed) add_to_perf_map(machine_code());
}

void ExecutableCode::ReturnToPool::operator()(std::uint8_t* pages) const {
  if (is_listed) {
    madvise(pages, bytes, MADV_DONTNEED);  // Frees the memory, and keeps the address taken.
  } else {
    CodePages::instance().give_back(pages, bytes);
  }
}

}  // namespace tilery::detail

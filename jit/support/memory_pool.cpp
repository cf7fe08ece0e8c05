#include "jit/support/memory_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "dsl/error.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define TILERY_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TILERY_ADDRESS_SANITIZER
#endif
#endif

namespace tilery::detail {
namespace {

#ifdef TILERY_ADDRESS_SANITIZER
constexpr bool exact_blocks = true;
#else
constexpr bool exact_blocks = false;
#endif

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::size_t block_alignment = 64;
constexpr std::size_t huge_page_bytes = 2 * mebibyte;
constexpr std::size_t reserve_bytes = 8 * huge_page_bytes;
/// malloc recycles smaller blocks well, but returns larger ones to the system. Also a multiple of every page size.
constexpr std::size_t mapping_unit = std::size_t{64} << 10;
/// AddressSanitizer pays for each byte that it watches, and aborts where a request is absurd.
constexpr std::size_t largest_heap_block = exact_blocks ? 256 * mebibyte : mapping_unit;
constexpr std::size_t largest_block = std::size_t{1} << 60;
constexpr std::size_t max_idle_bytes = exact_blocks ? 0 : 512 * mebibyte;
constexpr std::size_t max_idle_blocks = 128;

struct PageRun {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
};

constexpr std::size_t next_multiple(std::size_t value, std::size_t unit) { return (value + unit - 1) / unit * unit; }

/// Sixteen sizes to each doubling, so that a size which creeps upwards seldom needs a new block.
std::size_t size_class(std::size_t bytes) {
  return next_multiple(bytes, std::max(mapping_unit, std::bit_floor(bytes) / 16));
}

/// Zeroed pages, or null. Huge pages fault in faster, and let the CPU's prefetchers run on past each 4 KiB. Only
/// aligned ranges get them, so it maps more than it needs and trims both ends.
std::byte* map_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= huge_page_bytes ? huge_page_bytes : 0;
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  if (slack == 0) return start;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(start) % huge_page_bytes;
  if (lead != 0) munmap(start, lead);
  munmap(start + lead + bytes, slack - lead);
  madvise(start + lead, bytes, MADV_HUGEPAGE);
  return start + lead;
}

class PagePool {
 public:
  static PagePool& instance() {
    return lasting([] { return PagePool(); });
  }

  /// The smallest idle run that holds `bytes` and is at most twice as large.
  std::optional<PageRun> reuse(std::size_t bytes) {
    const std::lock_guard lock(fork_safe_mutex<PagePool>());
    auto best = idle_.end();
    for (auto run = idle_.begin(); run != idle_.end(); ++run) {
      const bool fits = run->bytes >= bytes && run->bytes / 2 <= bytes;
      if (fits && (best == idle_.end() || run->bytes <= best->bytes)) best = run;
    }
    if (best == idle_.end()) return std::nullopt;
    const PageRun run = *best;
    idle_.erase(best);
    idle_bytes_ -= run.bytes;
    note_in_use(run.bytes);
    return run;
  }

  /// Fresh pages, or a run with no data. Idle runs make way, so that the footprint stays near the peak of use.
  PageRun grow(std::size_t bytes) {
    const std::lock_guard lock(fork_safe_mutex<PagePool>());
    PageRun run{shares_huge_pages(bytes) ? cut_from_reserve(bytes) : map_pages(bytes), bytes};
    if (run.data == nullptr) {
      shrink_to(0);
      run.data = map_pages(bytes);
      if (run.data == nullptr) return {};
    }
    note_in_use(bytes);
    shrink_to(peak_bytes_ - used_bytes_ + std::max(8 * mebibyte, peak_bytes_ / 4));
    return run;
  }

  void release(PageRun run) {
    const std::lock_guard lock(fork_safe_mutex<PagePool>());
    used_bytes_ -= run.bytes;
    if (run.bytes > max_idle_bytes) {
      munmap(run.data, run.bytes);
      return;
    }
    idle_.push_back(run);
    idle_bytes_ += run.bytes;
    shrink_to(max_idle_bytes);
  }

  std::size_t idle_bytes() const {
    const std::lock_guard lock(fork_safe_mutex<PagePool>());
    return idle_bytes_;
  }

 private:
  PagePool() { idle_.reserve(max_idle_blocks + 1); }  // So that a release cannot throw.

  /// A model's weights are many blocks of less than a huge page. A program that holds little gets none, and stays
  /// small.
  [[nodiscard]] bool shares_huge_pages(std::size_t bytes) const {
    return bytes < huge_page_bytes && used_bytes_ >= reserve_bytes / 2;
  }

  /// As `map_pages`. The run can be unmapped alone.
  std::byte* cut_from_reserve(std::size_t bytes) {
    if (reserve_.bytes < bytes) {
      if (reserve_.bytes != 0) munmap(reserve_.data, reserve_.bytes);
      reserve_.data = map_pages(reserve_bytes);
      reserve_.bytes = reserve_.data != nullptr ? reserve_bytes : 0;
      if (reserve_.data == nullptr) return nullptr;
    }
    reserve_.bytes -= bytes;
    return std::exchange(reserve_.data, reserve_.data + bytes);
  }

  void note_in_use(std::size_t bytes) {
    used_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  }

  void shrink_to(std::size_t bytes) {
    while (idle_bytes_ > bytes || idle_.size() > max_idle_blocks) {
      munmap(idle_.front().data, idle_.front().bytes);
      idle_bytes_ -= idle_.front().bytes;
      idle_.erase(idle_.begin());
    }
  }

  std::vector<PageRun> idle_;  ///< The longest idle comes first.
  PageRun reserve_;            ///< What has not been handed out of a mapping on huge pages.
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

/// The heap blocks that one thread has released. Unlike malloc it does not write to them, so their lines stay in the
/// cache of the core that filled them, and the results of a launch get the same blocks each time.
class SpareBlocks {
 public:
  static SpareBlocks& of_this_thread() {
    constinit thread_local SpareBlocks blocks;
    return blocks;
  }

  /// The lowest block of just this size, or null.
  void* take(std::size_t bytes) {
    Entry* const end = entries_.data() + count_;
    Entry* const after = std::upper_bound(entries_.data(), end, Entry{bytes, nullptr}, std::greater());
    if (after == entries_.data() || after[-1].bytes != bytes) return nullptr;
    void* const base = after[-1].base;
    std::copy(after, end, after - 1);
    --count_;
    bytes_ -= bytes;
    return base;
  }

  void release(std::size_t bytes, void* base) {
    if (exact_blocks || bytes < least_bytes || is_closed_) return std::free(base);
    thread_local const struct CloseAtThreadExit {
      ~CloseAtThreadExit() {
        of_this_thread().clear();
        of_this_thread().is_closed_ = true;
      }
    } closer;
    if (count_ == entries_.size() || bytes_ + bytes > most_bytes) clear();
    Entry* const end = entries_.data() + count_;
    Entry* const place = std::upper_bound(entries_.data(), end, Entry{bytes, base}, std::greater());
    std::copy_backward(place, end, end + 1);
    *place = {bytes, base};
    ++count_;
    bytes_ += bytes;
  }

  static constexpr std::size_t least_bytes = 1024;  // malloc has a cache for each thread below this.

 private:
  static constexpr std::size_t most_bytes = 2 * mebibyte;

  struct Entry {
    std::size_t bytes = 0;
    void* base = nullptr;
    auto operator<=>(const Entry&) const = default;
  };

  void clear() {
    while (count_ > 0) std::free(entries_[--count_].base);
    bytes_ = 0;
  }

  std::array<Entry, 256> entries_{};  ///< In falling order.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  bool is_closed_ = false;
};

/// Padding a plain malloc is several times faster than asking for alignment, which bypasses the thread's cache.
void* allocate_on_heap(std::size_t bytes) {
  if (!exact_blocks) {
    void* const spare = bytes >= SpareBlocks::least_bytes ? SpareBlocks::of_this_thread().take(bytes) : nullptr;
    return spare != nullptr ? spare : std::malloc(bytes + block_alignment);
  }
  void* base = nullptr;
  return posix_memalign(&base, block_alignment, bytes) == 0 ? base : nullptr;
}

}  // namespace

PooledBlock::PooledBlock(std::size_t bytes, BlockFill fill) : size_(bytes) {
  bool is_zeroed = false;
  if (bytes <= largest_heap_block) {
    heap_base_ = allocate_on_heap(bytes);
    data_ = static_cast<std::byte*>(heap_base_) + -reinterpret_cast<std::uintptr_t>(heap_base_) % block_alignment;
  } else if (bytes <= largest_block) {
    const std::optional<PageRun> reused = PagePool::instance().reuse(bytes);
    const PageRun run = reused ? *reused : PagePool::instance().grow(size_class(bytes));
    data_ = run.data;
    mapped_bytes_ = run.bytes;
    is_zeroed = !reused;
  }
  if (data_ == nullptr) throw Error("out of memory: cannot allocate {} bytes", bytes);
  if (fill == BlockFill::zeros && !is_zeroed) std::memset(data_, 0, bytes);
}

PooledBlock::~PooledBlock() {
  if (mapped_bytes_ != 0) PagePool::instance().release({data_, mapped_bytes_});
  if (heap_base_ != nullptr) SpareBlocks::of_this_thread().release(size_, heap_base_);
}

std::size_t idle_pool_bytes() { return PagePool::instance().idle_bytes(); }

}  // namespace tilery::detail

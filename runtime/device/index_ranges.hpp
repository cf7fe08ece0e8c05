#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace tilery::detail {

/// Keeps apart what different cores write: two cache lines, since reading one prefetches the next.
inline constexpr int apart_bytes = 128;

/// The indices [0, count), for cores to claim. Each lane starts on a contiguous range of its own, so it meets the same
/// data in every launch and shares no counter until it has finished and turns to the others' ranges.
class IndexRanges {
 public:
  IndexRanges(std::int64_t count, int cores)
      : size_(static_cast<int>(std::clamp<std::int64_t>(count, 1, std::min(cores, max_ranges)))) {
    const std::uint64_t length = count / size_;
    std::uint64_t start = 0;
    for (int range = 0; range < size_; ++range) {
      ranges_[range].next = start;
      start += length + (range < count % size_ ? 1 : 0);
      ranges_[range].stop = start;
    }
  }

  /// Where a core is in its round of the ranges.
  struct Cursor {
    int range;
    int ranges_left;
  };

  [[nodiscard]] Cursor start(int lane) const { return {lane % size_, size_}; }

  std::optional<std::int64_t> claim(Cursor& cursor) {
    for (; cursor.ranges_left > 0; advance(cursor)) {
      Range& range = ranges_[cursor.range];
      const std::uint64_t index = std::atomic_ref(range.next).fetch_add(1, std::memory_order_relaxed);
      if (index < range.stop) return static_cast<std::int64_t>(index);
    }
    return std::nullopt;
  }

  /// Stops counting at `enough`, which mostly spares it the other lanes' cache lines.
  [[nodiscard]] int unclaimed(int lane, int enough) {
    std::uint64_t total = 0;
    const auto limit = static_cast<std::uint64_t>(enough);
    for (Cursor cursor = start(lane); cursor.ranges_left > 0 && total < limit; advance(cursor)) {
      Range& range = ranges_[cursor.range];
      total += range.stop - std::min(range.stop, std::atomic_ref(range.next).load(std::memory_order_relaxed));
    }
    return static_cast<int>(std::min(total, limit));
  }

  void cancel() {
    for (int range = 0; range < size_; ++range) {
      std::atomic_ref(ranges_[range].next).store(ranges_[range].stop, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr int max_ranges = 64;

  // Plain integers, since an array of std::atomic would be cleared whole for each job.
  struct alignas(apart_bytes) Range {
    std::uint64_t next;
    std::uint64_t stop;
  };

  void advance(Cursor& cursor) const {
    cursor.range = cursor.range + 1 == size_ ? 0 : cursor.range + 1;
    --cursor.ranges_left;
  }

  int size_;
  std::array<Range, max_ranges> ranges_;
};

/// One core's source of indices in `DeviceCore::share`.
class Tasks {
 public:
  /// All of [0, count), for a core that works alone.
  explicit Tasks(std::int64_t count) : own_stop_(count) {}

  /// `first`, which is claimed already, and then whatever is left in `shared`.
  Tasks(std::int64_t first, IndexRanges& shared, IndexRanges::Cursor cursor)
      : own_next_(first), own_stop_(first + 1), shared_(&shared), cursor_(cursor) {}

  std::optional<std::int64_t> next() {
    if (own_next_ < own_stop_) return own_next_++;
    return shared_ != nullptr ? shared_->claim(cursor_) : std::nullopt;
  }

 private:
  std::int64_t own_next_ = 0;
  std::int64_t own_stop_;
  IndexRanges* shared_ = nullptr;
  IndexRanges::Cursor cursor_{};
};

}  // namespace tilery::detail

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

namespace tilery::detail {

/// Keeps apart what different cores write: two cache lines, since reading one prefetches the next.
inline constexpr int apart_bytes = 128;

/// What all lanes of a job would write is kept once for each group of them, so that few cores meet on a cache line.
inline constexpr int lanes_per_group = 8;
inline constexpr int most_groups = 8;
constexpr int group_of(int lane) { return lane / lanes_per_group % most_groups; }
constexpr int groups_for(int lanes) { return std::min((lanes + lanes_per_group - 1) / lanes_per_group, most_groups); }

/// The indices [0, count), for cores to claim. Each lane starts on a contiguous range of its own, so it meets the same
/// data in every launch and shares no counter until it has finished and turns to the others' ranges. Within one group
/// it tries each in turn. Among more it follows a tree of bits: one for each group that has indices left, and in each
/// group one for each such range.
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
    if (!has_tree()) return;
    root_.bits = (1U << groups_for(size_)) - 1;
    for (int group = 0; group < groups_for(size_); ++group) {
      groups_[group].bits = (1U << std::min(size_ - group * lanes_per_group, lanes_per_group)) - 1;
    }
  }

  /// The range that a core takes from.
  struct Cursor {
    int range;
    int untried;  // The other ranges, where there is no tree.
    bool is_spent = false;
  };

  [[nodiscard]] Cursor start(int lane) const { return {lane % size_, size_ - 1}; }

  std::optional<std::int64_t> claim(Cursor& cursor) {
    while (!cursor.is_spent || (has_tree() ? follow_tree(cursor) : try_next(cursor))) {
      Range& range = ranges_[cursor.range];
      const std::uint64_t index = std::atomic_ref(range.next).fetch_add(1, std::memory_order_relaxed);
      const std::uint64_t stop = range.stop;  // Reading it first would fetch the line twice: to read, and to write.
      cursor.is_spent = index + 1 >= stop;
      // Also after a miss, since the core that took the last index may have been descheduled before it got here.
      if (cursor.is_spent && has_tree()) groups_[group_of(cursor.range)].clear(cursor.range % lanes_per_group);
      if (index < stop) return static_cast<std::int64_t>(index);
    }
    return std::nullopt;
  }

  /// Stops counting at `enough`, which mostly spares it the other lanes' cache lines. With a tree, it is an estimate.
  [[nodiscard]] int unclaimed(int lane, int enough) {
    const auto limit = static_cast<std::uint64_t>(enough);
    Cursor cursor = start(lane);
    std::uint64_t total = left_in(cursor.range);
    if (!has_tree()) {
      while (total < limit && try_next(cursor)) total += left_in(cursor.range);
    } else if (total < limit) {
      total += estimate_beside(cursor.range, limit);
    }
    return static_cast<int>(std::min(total, limit));
  }

  void cancel() {
    for (int range = 0; range < size_; ++range) {
      std::atomic_ref(ranges_[range].next).store(ranges_[range].stop, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr int max_ranges = lanes_per_group * most_groups;
  static constexpr int most_samples = 3;

  // Plain integers, since an array of std::atomic would be cleared whole for each job.
  struct alignas(apart_bytes) Range {
    std::uint64_t next;
    std::uint64_t stop;
  };

  // A node of the tree. A bit is cleared some time after its indices have run out, and never before.
  struct alignas(apart_bytes) Node {
    unsigned bits;

    [[nodiscard]] unsigned load() { return std::atomic_ref(bits).load(std::memory_order_relaxed); }
    void clear(int child) { std::atomic_ref(bits).fetch_and(~(1U << child), std::memory_order_relaxed); }

    // The first child from `child` on whose bit is set, going round. -1 if there is none.
    [[nodiscard]] int next_from(int child) {
      const unsigned set = load();
      return set == 0 ? -1 : (child + std::countr_zero(std::rotr(set, child))) % 32;
    }
  };

  // For a few cores, passing the tree's cache lines around would cost more than it saves. Its code is kept out of
  // line for their sake too.
  [[nodiscard]] bool has_tree() const { return size_ > lanes_per_group; }

  bool try_next(Cursor& cursor) const {
    if (cursor.untried == 0) return false;
    cursor = {cursor.range + 1 == size_ ? 0 : cursor.range + 1, cursor.untried - 1};
    return true;
  }

  [[gnu::noinline]] bool follow_tree(Cursor& cursor) {
    for (int group = group_of(cursor.range); group >= 0; group = root_.next_from(group)) {
      if (const int member = groups_[group].next_from(cursor.range % lanes_per_group); member >= 0) {
        cursor = {group * lanes_per_group + member, 0};
        return true;
      }
      if ((root_.load() >> group & 1) != 0) root_.clear(group);
    }
    return false;
  }

  // Counts up to `limit` in the next few ranges that have indices left, and takes the others to be like those.
  [[nodiscard, gnu::noinline]] std::uint64_t estimate_beside(int home, std::uint64_t limit) {
    std::uint64_t others = 0;
    for (int group = 0; group < groups_for(size_); ++group) {
      others |= std::uint64_t{groups_[group].load()} << group * lanes_per_group;
    }
    others = std::rotr(others, home) & ~std::uint64_t{1};
    const std::uint64_t ranges = std::popcount(others);
    std::uint64_t sum = 0, samples = 0;
    for (; others != 0 && samples < most_samples && sum < limit; others &= others - 1, ++samples) {
      sum += std::min(left_in((home + std::countr_zero(others)) % max_ranges), limit);
    }
    return samples == 0 ? 0 : sum * ranges / samples;
  }

  [[nodiscard]] std::uint64_t left_in(int index) {
    Range& range = ranges_[index];
    return range.stop - std::min(range.stop, std::atomic_ref(range.next).load(std::memory_order_relaxed));
  }

  int size_;
  std::array<Range, max_ranges> ranges_;
  Node root_;
  std::array<Node, most_groups> groups_;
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

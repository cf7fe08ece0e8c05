// Each element becomes one word: as many leading bits of its key as fit, and then its place. No two words are equal, so
// any sort of them is stable. They are dealt to buckets by their first bits, and each bucket is sorted in cache.
#include "jit/routines/long_sort.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

namespace tilery::detail::routines {
namespace {

constexpr std::int64_t most_chunks = 64;
constexpr std::int64_t least_chunk = 1 << 13;
constexpr int most_bucket_bits = 10;

int width_of(std::uint64_t value) { return static_cast<int>(std::bit_width(value)); }

void sort_any(std::span<std::uint64_t> words) {
  thread_local const hwy::Sorter sorter;
  sorter(words.data(), words.size(), hwy::SortAscending());
}

/// Words that are spread evenly are nearly in order once they are dealt to as many bins as there are words.
void sort_words(std::span<std::uint64_t> words) {
  constexpr std::size_t most_words = 8192, crowd = 24;
  if (words.size() < 64 || words.size() > most_words) return sort_any(words);
  std::uint64_t low = UINT64_MAX, high = 0;
  for (const std::uint64_t word : words) {
    low = std::min(low, word);
    high = std::max(high, word);
  }
  const int shift = std::max(width_of(high - low) - width_of(words.size()), 0);
  std::array<std::uint16_t, 2 * most_words> bins;
  const std::span cursors(bins.data(), ((high - low) >> shift) + 1);
  std::ranges::fill(cursors, 0);
  for (const std::uint64_t word : words) ++cursors[(word - low) >> shift];
  if (std::ranges::max(cursors) > crowd) return sort_any(words);
  for (std::uint16_t start = 0; std::uint16_t & cursor : cursors) start += std::exchange(cursor, start);
  std::array<std::uint64_t, most_words> dealt;
  for (const std::uint64_t word : words) dealt[cursors[(word - low) >> shift]++] = word;
  for (std::size_t next = 0; next < words.size(); ++next) {
    std::size_t at = next;
    for (; at > 0 && words[at - 1] > dealt[next]; --at) words[at] = words[at - 1];
    words[at] = dealt[next];
  }
}

class LongSort {
 public:
  LongSort(std::int64_t count, Core& core, bool shares)
      : count_(count),
        chunks_(std::clamp<std::int64_t>(count / least_chunk, 1, most_chunks)),
        place_bits_(width_of(count)),
        bucket_bits_(std::clamp(place_bits_ - 11, 0, most_bucket_bits)),
        core_(core),
        shares_(shares) {
    const std::size_t words = 2 * count + (chunks_ << bucket_bits_);
    keys_ = reinterpret_cast<std::uint64_t*>(core.scratch(shares ? Scratch::shared : Scratch::task, 8 * words));
    words_ = keys_ + count;
    cursors_ = words_ + count;
  }

  void run(std::int64_t k, MakeKeys make_keys, TakeRanks take) {
    measure_keys(make_keys);
    deal();
    // After dealing, the last chunk's cursors stand at the ends of the buckets.
    const std::uint64_t* const ends = cursors_of(chunks_ - 1);
    share(std::int64_t{1} << bucket_bits_, [&](std::int64_t bucket) {
      const auto first = static_cast<std::int64_t>(bucket == 0 ? 0 : ends[bucket - 1]);
      if (first >= k) return;
      const std::span words(words_ + first, words_ + ends[bucket]);
      sort(words, key_bits_);
      for (std::uint64_t& word : words) word = place_in(word);
      take(first, std::min(std::ssize(words), k - first), words.data());
    });
  }

 private:
  template <class Task>
  void share(std::int64_t tasks, const Task& task) const {
    if (shares_) return core_.for_each(tasks, [&](Core& /*worker*/, std::int64_t index) { task(index); });
    for (std::int64_t index = 0; index < tasks; ++index) task(index);
  }

  [[nodiscard]] std::int64_t start_of(std::int64_t chunk) const { return count_ * chunk / chunks_; }
  [[nodiscard]] std::uint64_t* cursors_of(std::int64_t chunk) const { return cursors_ + (chunk << bucket_bits_); }
  [[nodiscard]] std::uint64_t place_in(std::uint64_t word) const { return word & ~(UINT64_MAX << place_bits_); }

  /// Of the last `bits` of a key, those that a word has no room for.
  [[nodiscard]] int left_over(int bits) const { return std::max(bits + place_bits_ - 64, 0); }

  /// Earlier bits of the key are shifted out, or else equal among the words that are compared.
  [[nodiscard]] std::uint64_t word_of(std::uint64_t place, int bits) const {
    return (keys_[place] - least_) >> left_over(bits) << place_bits_ | place;
  }

  void measure_keys(MakeKeys make_keys) {
    std::array<std::uint64_t, most_chunks> least, greatest;
    share(chunks_, [&](std::int64_t chunk) {
      const std::span keys(keys_ + start_of(chunk), keys_ + start_of(chunk + 1));
      make_keys(start_of(chunk), std::ssize(keys), keys.data());
      std::uint64_t low = UINT64_MAX, high = 0;
      for (const std::uint64_t key : keys) {
        low = std::min(low, key);
        high = std::max(high, key);
      }
      least[chunk] = low;
      greatest[chunk] = high;
    });
    least_ = *std::min_element(least.begin(), least.begin() + chunks_);
    key_bits_ = width_of(*std::max_element(greatest.begin(), greatest.begin() + chunks_) - least_);
  }

  void deal() {
    const int shift = std::min(key_bits_ + place_bits_, 64) - bucket_bits_;
    const auto each_word = [&](const auto& action) {
      share(chunks_, [&](std::int64_t chunk) {
        const LongSort own = *this;  // The stores could otherwise be to its members.
        std::uint64_t* const cursors = cursors_of(chunk);
        for (std::int64_t place = start_of(chunk), end = start_of(chunk + 1); place < end; ++place) {
          const std::uint64_t word = own.word_of(place, own.key_bits_);
          action(cursors[word >> 1 >> (shift - 1)], word);
        }
      });
    };
    std::fill_n(cursors_, chunks_ << bucket_bits_, 0);
    each_word([](std::uint64_t& size, std::uint64_t /*word*/) { ++size; });
    std::uint64_t start = 0;
    for (int bucket = 0; bucket < 1 << bucket_bits_; ++bucket) {
      for (std::int64_t chunk = 0; chunk < chunks_; ++chunk) start += std::exchange(cursors_of(chunk)[bucket], start);
    }
    each_word([words = words_](std::uint64_t& cursor, std::uint64_t word) { words[cursor++] = word; });
  }

  /// Sorts words whose keys differ only in their last `bits`. Those that tie go on to the bits that were left over.
  void sort(std::span<std::uint64_t> words, int bits) const {
    sort_words(words);
    const int rest = left_over(bits);
    for (std::size_t first = 0, end = 1; rest > 0 && first < words.size(); first = end++) {
      while (end < words.size() && (words[end] ^ words[first]) >> place_bits_ == 0) ++end;
      if (end - first == 1) continue;
      const std::span tied = words.subspan(first, end - first);
      for (std::uint64_t& word : tied) word = word_of(place_in(word), rest);
      sort(tied, rest);
    }
  }

  std::int64_t count_, chunks_;
  int place_bits_, bucket_bits_, key_bits_ = 0;
  Core& core_;
  bool shares_;
  std::uint64_t least_ = 0;
  std::uint64_t *keys_, *words_, *cursors_;
};

}  // namespace

void sort_by_long_keys(std::int64_t count, std::int64_t k, MakeKeys make_keys, TakeRanks take, Core& core,
                       bool shares) {
  LongSort(count, core, shares).run(k, make_keys, take);
}

}  // namespace tilery::detail::routines

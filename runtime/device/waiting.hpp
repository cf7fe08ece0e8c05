// How a core waits: it spins for a moment, since work often follows at once, and then sleeps.
#pragma once

#include <semaphore.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>

namespace tilery::detail {

/// Places where one thread each can sleep. Waking never blocks, and finds a sleeper with one load for each 64 places.
template <int Count>
class Sleepers {
 public:
  Sleepers() {
    for (sem_t& alarm : alarms_) sem_init(&alarm, 0, 0);
  }
  ~Sleepers() {
    for (sem_t& alarm : alarms_) sem_destroy(&alarm);
  }
  Sleepers(const Sleepers&) = delete;
  Sleepers& operator=(const Sleepers&) = delete;

  /// No wake-up is lost if `has_news` reads, and the waker first writes, with sequential consistency.
  template <class Predicate>
  void sleep_unless(int place, const Predicate& has_news) {
    asleep_[place / 64] |= bit_for(place);
    if (has_news() && mark_awake(place)) return;
    while (sem_wait(&alarms_[place]) != 0) continue;  // A signal interrupted it.
  }

  [[nodiscard]] bool has_any(int places) const { return first_sleeper(places) < places; }

  /// Wakes a thread in one of the first `places`, and tells whether there was one.
  bool wake_one(int places = Count) {
    for (int place = first_sleeper(places); place < places; place = first_sleeper(places)) {
      if (!mark_awake(place)) continue;
      sem_post(&alarms_[place]);
      return true;
    }
    return false;
  }

 private:
  static constexpr std::uint64_t bit_for(int place) { return std::uint64_t{1} << place % 64; }

  bool mark_awake(int place) { return (asleep_[place / 64].fetch_and(~bit_for(place)) & bit_for(place)) != 0; }

  // At least `places` if nobody sleeps in that many.
  [[nodiscard]] int first_sleeper(int places) const {
    for (int first = 0; first < places; first += 64) {
      if (const std::uint64_t word = asleep_[first / 64]; word != 0) return first + std::countr_zero(word);
    }
    return places;
  }

  std::array<std::atomic<std::uint64_t>, (Count + 63) / 64> asleep_{};
  std::array<sem_t, Count> alarms_;
};

/// Polls `has_news` for about `patience`, and tells whether it came true.
template <class Predicate>
bool spin_until(const Predicate& has_news, std::chrono::microseconds patience) {
  constexpr int polls_per_clock_reading = 32;
  std::chrono::steady_clock::time_point deadline{};
  for (bool first = true;; first = false) {
    for (int poll = 0; poll < polls_per_clock_reading; ++poll) {
      if (has_news()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + patience;
    if (now >= deadline) return false;
  }
}

}  // namespace tilery::detail

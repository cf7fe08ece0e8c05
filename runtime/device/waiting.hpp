// How a core waits: it spins for a moment, since work often follows at once, and then sleeps.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>

namespace tilery::detail {

/// A place where one thread sleeps. Waking never blocks, and costs one load when nobody sleeps.
class Sleeper {
 public:
  Sleeper() { sem_init(&alarm_, 0, 0); }
  ~Sleeper() { sem_destroy(&alarm_); }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;

  /// No wake-up is lost if `has_news` reads, and the waker first writes, with sequential consistency.
  template <class Predicate>
  void sleep_unless(const Predicate& has_news) {
    asleep_ = true;
    if (has_news() && asleep_.exchange(false)) return;
    while (sem_wait(&alarm_) != 0) continue;  // A signal interrupted it.
  }

  /// Whether there was a thread to wake.
  bool wake() {
    if (!asleep_ || !asleep_.exchange(false)) return false;
    sem_post(&alarm_);
    return true;
  }

 private:
  std::atomic<bool> asleep_ = false;
  sem_t alarm_{};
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

// Locks that a forked child never inherits held by a thread which it lacks.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

namespace tilery::detail {

template <class Owner, std::size_t Count>
struct ForkSafeMutexes {
  struct alignas(64) OnOwnCacheLine {
    std::mutex mutex;
  };
  static void lock_all() {
    for (OnOwnCacheLine& slot : slots) slot.mutex.lock();
  }
  static void unlock_all() {
    for (OnOwnCacheLine& slot : slots) slot.mutex.unlock();
  }

  static inline constinit std::array<OnOwnCacheLine, Count> slots{};
  static inline const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
};

/// One of `Count` process-wide mutexes that belong to `Owner`. `fork` waits until all are free. Never take one while
/// holding another.
template <class Owner, std::size_t Count = 1>
std::mutex& fork_safe_mutex(std::size_t index = 0) {
  using Mutexes = ForkSafeMutexes<Owner, Count>;
  static_cast<void>(&Mutexes::registered);  // Naming it has the handlers registered when the program loads.
  return Mutexes::slots[index % Count].mutex;
}

/// A mutex for long work, which `fork` does not wait for. It names the process that holds it, and so is free in a
/// child. What it guards must be valid at every moment.
class ProcessMutex {
 public:
  void lock() {
    const int self = getpid();
    while (holder_.exchange(self) == self) holder_.wait(self);
  }
  void unlock() {
    holder_.store(0);
    holder_.notify_all();
  }

 private:
  std::atomic<int> holder_ = 0;
};

}  // namespace tilery::detail

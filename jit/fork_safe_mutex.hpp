#pragma once

#include <pthread.h>

#include <array>
#include <cstddef>
#include <mutex>

namespace tilery::detail {

/// One of `Count` process-wide mutexes that belong to `Owner`. `fork` waits until all are free, so that a child never
/// inherits one that is held by a thread which it lacks. Never take one while holding another.
template <class Owner, std::size_t Count = 1>
std::mutex& fork_safe_mutex(std::size_t index = 0) {
  struct alignas(64) OnOwnCacheLine {
    std::mutex mutex;
  };
  static std::array<OnOwnCacheLine, Count> slots;
  constexpr auto lock_all = [] {
    for (OnOwnCacheLine& slot : slots) slot.mutex.lock();
  };
  constexpr auto unlock_all = [] {
    for (OnOwnCacheLine& slot : slots) slot.mutex.unlock();
  };
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  return slots[index % Count].mutex;
}

}  // namespace tilery::detail

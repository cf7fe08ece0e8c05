#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace tilery::test {

/// The sanitizers' allocators hold freed memory back, and do not survive a fork with threads.
#ifdef TILERY_SANITIZED
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// Waits for another thread to make `condition` true. The limit only turns a hang into a failure.
template <class Condition>
bool eventually(const Condition& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return true;
}

/// Forks a child that ends with the verdict of `check`, or is killed if that hangs.
template <class Check>
pid_t start_child(const Check& check) {
  std::fflush(nullptr);
  if (const pid_t child = fork(); child != 0) return child;
  alarm(60);
  try {
    std::exit(check() ? 0 : 1);
  } catch (...) {
    std::_Exit(2);
  }
}

inline bool succeeds(pid_t child) {
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/// Whether `check` gives true in a forked child, and the child then exits in good order.
template <class Check>
bool holds_in_child(const Check& check) {
  return succeeds(start_child(check));
}

}  // namespace tilery::test

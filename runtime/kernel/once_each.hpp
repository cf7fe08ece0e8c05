#pragma once

#include <set>
#include <string>

#include "jit/support/fork_safe_mutex.hpp"

namespace tilery::detail {

/// Runs an action once for each key. Safe to use from many threads, which do not wait for each other.
class OnceEach {
 public:
  /// An action that throws is tried again the next time.
  void once(const std::string& key, const auto& action) {
    if (!mark(key, true)) return;
    try {
      action();
    } catch (...) {
      mark(key, false);
      throw;
    }
  }

 private:
  bool mark(const std::string& key, bool is_done) {
    const std::lock_guard lock(fork_safe_mutex<OnceEach>());
    return is_done ? done_.insert(key).second : done_.erase(key) != 0;
  }

  std::set<std::string> done_;
};

}  // namespace tilery::detail

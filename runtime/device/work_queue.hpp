#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/device/threads.hpp"

namespace tilery::detail {

/// Runs functions in order, and keeps the first exception of any.
class WorkQueue {
 public:
  /// `push` waits while this many places are taken, so that a host that runs ahead cannot fill the memory.
  static constexpr std::uint64_t capacity = 1024;
  /// Work that holds more memory takes more places, up to a quarter of all.
  static constexpr std::uint64_t bytes_per_place = 256 << 10;

  /// With a thread of its own, on `cpus`.
  explicit WorkQueue(std::vector<int> cpus);

  /// With no thread: `push` waits for its turn, and runs the work itself.
  WorkQueue() = default;

  /// Runs what is left first.
  ~WorkQueue();

  void push(std::function<void()> work, std::size_t bytes = 0);

  /// Waits for what has been pushed so far, and hands over the exception that was kept.
  [[nodiscard]] std::exception_ptr drain();

  [[nodiscard]] bool idle() const;
  [[nodiscard]] std::exception_ptr error() const;

  /// Whether the caller runs on the thread of any queue.
  [[nodiscard]] static bool owns_this_thread();

  const int generation = fork_generation();

 private:
  struct Entry {
    std::function<void()> work;
    std::uint64_t places;
  };

  void serve();
  void run(std::unique_lock<std::mutex>& lock, Entry entry);
  void wait_until_finished(std::unique_lock<std::mutex>& lock, std::uint64_t count);

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_finished_;
  std::deque<Entry> waiting_;
  std::uint64_t pushed_ = 0;  // In places, like the next two.
  std::uint64_t finished_ = 0;
  std::uint64_t awaited_ = UINT64_MAX;  // The lowest count of finished work that a thread waits for.
  std::exception_ptr error_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace tilery::detail

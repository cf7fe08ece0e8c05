#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "jit/support/caches.hpp"
#include "runtime/device/board.hpp"
#include "runtime/device/threads.hpp"

namespace tilery::detail {

/// A set of CPUs, and the worker threads that serve one board on them. Workers start when a job first has use for them.
class Scheduler {
 public:
  /// `parents` is the one that it replaces in a forked child.
  Scheduler(std::vector<int> cpus, const Scheduler* parents);

  /// Ends the workers. No job may be running.
  ~Scheduler();

  [[nodiscard]] const std::vector<int>& cpus() const { return cpus_; }
  [[nodiscard]] const CacheSizes& caches() const { return caches_; }
  [[nodiscard]] int default_cores() const { return default_cores_; }
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation(); }

  /// Runs the outermost job of a launch.
  void run(Job& job, DeviceCore& owner);

 private:
  void start_workers(int cores);
  void serve(int lane);

  [[maybe_unused]] const Scheduler* parents_;  // Keeps what a fork left behind reachable for leak checkers.
  int generation_ = fork_generation();
  std::vector<int> cpus_;
  CacheSizes caches_;
  int default_cores_;
  std::atomic<int> lanes_ = 1;  // Lane 0 is whichever thread launches.
  std::atomic<bool> is_ending_ = false;
  std::mutex starting_;
  std::vector<std::thread> workers_;
  Board board_;
};

}  // namespace tilery::detail

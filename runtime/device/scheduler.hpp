#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/device/index_ranges.hpp"
#include "runtime/device/job.hpp"
#include "runtime/device/waiting.hpp"

namespace tilery::detail {

/// The process's worker threads, and the board on which cores offer them jobs.
///
/// An owner posts its job and starts on it at once. Whoever is idle joins, and the owner later waits only for those
/// who did, so a worker that is asleep or descheduled delays nobody. Nothing here takes a lock once the threads run.
class Scheduler {
 public:
  /// Never destroyed, so that workers may sleep through the process's exit. A forked child gets its own.
  [[nodiscard]] static Scheduler& instance();

  [[nodiscard]] int default_cores() const { return default_cores_; }

  /// Runs `job` on `owner` and on the cores that join, and returns when all have left it.
  void run(Job& job, DeviceCore& owner);

  /// Calls back the cores that found nothing left to do in `job`.
  void announce_more_work(const Job& job, int helpers);

 private:
  // Slots outlive their jobs, so a core may look at one at any time. Only joining makes `job` safe to follow.
  struct Slot {
    alignas(apart_bytes) std::atomic<std::uint64_t> state = 0;  // Offer number, open flag, count of helpers.
    std::atomic<std::uint64_t> lineage = 0;
    std::atomic<int> cores = 0;
    std::atomic<int> owners_cpu = -1;
    Job* job = nullptr;
    alignas(apart_bytes) std::atomic<bool> taken = false;  // Apart from the line that idle cores poll.
    alignas(apart_bytes) Sleeper owner;

    // `within` has the bit of the job that the core waits for, if it does.
    [[nodiscard]] bool admits(int lane, std::uint64_t within) const {
      return lane < cores.load(std::memory_order_relaxed) &&
             (lineage.load(std::memory_order_relaxed) & within) == within;
    }
  };

  explicit Scheduler(const Scheduler* parents);

  void start_workers(int cores);
  [[noreturn]] void serve(int lane);

  [[nodiscard]] int take_slot(int lane);
  void wake_helpers(const Job& job, int helpers);
  void finish(Job& job, DeviceCore& owner);

  [[nodiscard]] int find_offer(DeviceCore& core, std::uint64_t within);
  void help(int index, DeviceCore& core, std::uint64_t within);

  [[maybe_unused]] const Scheduler* parents_;  // Keeps what a fork left behind reachable for leak checkers.
  int generation_;
  std::vector<int> cpus_;
  int default_cores_;
  std::atomic<int> lanes_ = 1;  // Lane 0 is whichever thread launches.
  std::atomic<int> slots_used_ = 0;
  std::mutex starting_;
  std::array<Slot, job_slots> slots_;
  std::array<Sleeper, Device::max_cores> workers_;
};

}  // namespace tilery::detail

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "jit/support/function_ref.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/index_ranges.hpp"
#include "runtime/device/job.hpp"
#include "runtime/device/waiting.hpp"

namespace tilery::detail {

/// Where cores offer each other jobs. It has no threads of its own, and takes no lock.
///
/// An owner posts its job and starts on it at once. Whoever is idle joins, and the owner later waits only for those
/// who did, so a core that is asleep or descheduled delays nobody.
class Board {
 public:
  /// Runs `job` on `owner` and on the cores that join, and returns when all have left it.
  void run(Job& job, DeviceCore& owner);

  /// The two ends of `run`, for an owner whose cores `visit` in between. `post` tells whether there was a free slot.
  bool post(Job& job, DeviceCore& owner);
  void finish(Job& job, DeviceCore& owner);

  /// Works on a posted job, and then on any other, until that one is done.
  void visit(const Job& job, DeviceCore& core);

  /// Has `core` help with what is offered, and sleep while nothing is, until `is_over`. Whoever makes that true calls
  /// `wake_to_leave`. If `may_move`, the thread avoids the CPU of a job's owner.
  void serve(DeviceCore& core, bool may_move, FunctionRef<bool()> is_over);
  void wake_to_leave();

  /// Calls back the cores that found nothing left to do in `job`.
  void announce_more_work(const Job& job, int helpers);

 private:
  // The cache line at which one group of lanes polls a slot, joins its job and leaves it.
  struct alignas(apart_bytes) Door {
    std::atomic<std::uint64_t> state = 0;  // Offer number, open flag, count of helpers.
    std::atomic<std::uint64_t> lineage = 0;
    std::atomic<int> cores = 0;
    std::atomic<int> owners_cpu = -1;
    Job* job = nullptr;

    // `within` has the bit of the job that the core waits for, if it does.
    [[nodiscard]] bool admits(int lane, std::uint64_t within) const {
      return lane < cores.load(std::memory_order_relaxed) &&
             (lineage.load(std::memory_order_relaxed) & within) == within;
    }

    // Fails while a helper is in.
    [[nodiscard]] bool close();
  };

  // Slots outlive their jobs, so a core may look at one at any time. Only joining makes `job` safe to follow.
  struct Slot {
    std::array<Door, most_groups> doors;
    alignas(apart_bytes) std::atomic<bool> taken = false;
    alignas(apart_bytes) Sleepers<1> owner;
  };

  void receive(DeviceCore& core) const;
  [[nodiscard]] int take_slot(int lane);
  [[nodiscard]] std::span<Door> doors_of(const Job& job);
  [[nodiscard]] Door& door_for(const DeviceCore& core, int slot);
  [[nodiscard]] bool is_deserted(const Job& job);

  void list(int slot);
  bool unlist(int slot);
  void wake_helpers(const Job& job, int helpers);

  [[nodiscard]] bool has_new_offer(const DeviceCore& core, int slot);
  [[nodiscard]] int find_offer(const DeviceCore& core, std::uint64_t within);
  void help(int slot, DeviceCore& core, std::uint64_t within);
  void work_on(Job& job, DeviceCore& core);

  std::array<Slot, job_slots> slots_;
  // A bit for each slot whose job may have tasks left: all that idle cores look at. Slot 0 is always listed, which
  // spares a lone launch this cache line.
  alignas(apart_bytes) std::atomic<std::uint64_t> listed_ = 1;
  alignas(apart_bytes) Sleepers<Device::max_cores> idle_;
};

}  // namespace tilery::detail

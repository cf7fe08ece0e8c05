#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/step/core.hpp"
#include "jit/support/caches.hpp"
#include "jit/support/float_mode.hpp"
#include "runtime/device/core_buffer.hpp"
#include "runtime/device/core_log.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/index_ranges.hpp"
#include "runtime/device/job.hpp"

namespace tilery::detail {

class Scheduler;

/// A thread at work for the device, with its memory.
///
/// Parallelism nests: a task or a node may itself call `for_each`, `share` or `run_graph`. A core that waits in one of
/// these runs only tasks of that call and of calls nested in it, so those must leave the memory of its callers alone.
/// In each, the first exception cancels what has not begun, and comes out of the call when the rest has ended.
class DeviceCore final : public Core {
 public:
  static constexpr std::size_t local_memory_bytes = std::size_t{4} << 20;

  explicit DeviceCore(int lane);
  ~DeviceCore() override;

  /// 0 for the thread that launched, and from 1 to `cores() - 1` for those that help it.
  [[nodiscard]] int lane() const { return lane_; }

  /// The most cores that may work on the present launch.
  [[nodiscard]] int cores() const { return cores_; }

  /// Null unless the present launch is profiled.
  [[nodiscard]] CoreLog* log() const { return logs_ != nullptr ? logs_ + lane_ : nullptr; }

  /// For the rest of the launch, each core notes what it does in the log for its lane.
  void log_to(std::vector<CoreLog>& logs) { logs_ = logs.data(); }

  /// Counts the cores for which the enclosing loops have no task left, as they are idle or about to be.
  [[nodiscard]] int available() const override;

  /// Aligned to 64, like every buffer below. Pages cost nothing until they are touched.
  [[nodiscard]] std::byte* local_memory() { return local_.get(local_memory_bytes); }

  [[nodiscard]] std::byte* scratch(Scratch buffer, std::size_t bytes) override {
    return (buffer == Scratch::shared ? shared_scratch_ : task_scratch_).get(bytes);
  }

  void for_each(std::int64_t count, FunctionRef<void(Core&, std::int64_t)> task) override;

  /// Each core that gets any of the indices [0, count) calls `body` once, which must take `tasks.next()` to the end.
  void share(std::int64_t count, FunctionRef<void(DeviceCore&, Tasks&)> body);

  /// Runs `node(core, n)` for each node of an acyclic graph, as soon as all its predecessors have run.
  void run_graph(std::span<const std::vector<int>> successors, std::span<const int> predecessor_counts,
                 FunctionRef<void(DeviceCore&, int)> node);

 private:
  friend class Board;
  friend class Launch;
  friend class ScopedCore;

  void run(Job& job);
  void run_on_pool(Job& job);
  void take_part(Job& job) noexcept;
  void trim_scratch();

  int lane_;
  int cores_ = 1;
  Job* job_ = nullptr;  // The innermost that it works on.
  CoreLog* logs_ = nullptr;
  Scheduler* scheduler_ = nullptr;     // Those of its launch's device, if it is lane 0.
  const HostPool* pool_ = nullptr;     // Null unless that device has one.
  std::unique_ptr<Board> pool_board_;  // The threads that are lent to one launch must not be kept by another.
  CoreBuffer local_, shared_scratch_, task_scratch_;
  std::array<std::uint32_t, job_slots> seen_offers_{};  // For each slot, the last offer that it has dealt with.
  const Board* seen_on_ = nullptr;                      // The board of those offers.
  std::unique_ptr<DeviceCore> next_spare_;
};

/// Throws unless `cores` is 0 or a count that a device can have.
void check_core_count(std::int64_t cores);

/// Makes the calling thread a core for a scope, with memory that it keeps for the next. Scopes may nest.
class ScopedCore {
 public:
  ScopedCore(int lane, const CacheSizes& caches);
  ~ScopedCore();
  ScopedCore(const ScopedCore&) = delete;
  ScopedCore& operator=(const ScopedCore&) = delete;

  [[nodiscard]] DeviceCore& core() const { return *core_; }

 private:
  DefaultFloatMode float_mode_;
  ScopedCacheSizes caches_;
  std::unique_ptr<DeviceCore> core_;
};

/// Makes the calling thread core 0 of a device for a scope, so that a small launch never leaves it.
class Launch {
 public:
  /// `cores` is the option of that name: 0 leaves the count to the device.
  Launch(Device device, std::int64_t cores);

  [[nodiscard]] DeviceCore& core() const { return owner_.core(); }

 private:
  Device device_;
  Scheduler& scheduler_;
  ScopedCore owner_;
};

}  // namespace tilery::detail

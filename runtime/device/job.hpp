#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace tilery::detail {

class Board;
class DeviceCore;
struct CoreLog;

/// How many jobs can be on offer at a time. The owners of any more work alone.
inline constexpr int job_slots = 64;

/// Work that several cores can take part in. It lives on the stack of its owner, the core that posts it.
class Job {
 public:
  /// Claims and runs tasks until none is to be had.
  virtual void work(DeviceCore& core) = 0;

  /// How many tasks could start now, counted up to `enough`. Beyond a few, it may be an estimate.
  [[nodiscard]] virtual int backlog(int lane, int enough) = 0;

  /// Drops the tasks that have not begun. The first failure is the one that the owner gets.
  void fail(const std::exception_ptr& error) {
    if (!failed_.exchange(true)) error_ = error;
    cancel();
  }

  /// For the owner, once the helpers have left.
  void rethrow_failure() const {
    if (error_) std::rethrow_exception(error_);
  }

  Job* parent = nullptr;      ///< The job whose task posted this one.
  int cores = 1;              ///< Lanes below this may help.
  Board* board = nullptr;     ///< Where it is posted, and all jobs within it.
  int slot = -1;              ///< Its place on the board, if it has one.
  std::uint64_t lineage = 0;  ///< A bit for the slot of each job around it.
  CoreLog* logs = nullptr;    ///< One for each lane, if the launch is profiled.
  int step = -1;              ///< The step that the profiler charges its tasks to.

  /// Whether a task in the backlog takes about as long as one that runs, and so keeps another core away meanwhile.
  bool has_like_tasks = true;

 protected:
  ~Job() = default;
  virtual void cancel() = 0;
  [[nodiscard]] bool failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

}  // namespace tilery::detail

#include "runtime/device/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "jit/support/cpus.hpp"
#include "jit/support/float_mode.hpp"
#include "runtime/device/cpu_limits.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::detail {
namespace {

int usable_cores(const std::vector<int>& cpus) {
  const int allowed = static_cast<int>(cpus.empty() ? std::thread::hardware_concurrency() : cpus.size());
  return std::clamp(std::min(allowed, cpu_quota().value_or(allowed)), 1, Device::max_cores);
}

}  // namespace

Scheduler::Scheduler(std::vector<int> cpus, const Scheduler* parents)
    : parents_(parents), cpus_(std::move(cpus)), caches_(cache_sizes_of(cpus_)), default_cores_(usable_cores(cpus_)) {}

Scheduler::~Scheduler() {
  is_ending_ = true;
  board_.wake_to_leave();
  for (std::thread& worker : workers_) worker.join();
}

void Scheduler::run(Job& job, DeviceCore& owner) {
  if (job.cores > lanes_.load(std::memory_order_relaxed)) start_workers(job.cores);
  board_.run(job, owner);
}

void Scheduler::start_workers(int cores) {
  const std::lock_guard lock(starting_);
  workers_.reserve(cores);  // A running thread must not be dropped for want of room.
  for (int lane = lanes_; lane < cores; lanes_ = ++lane) {
    workers_.push_back(start_thread("tilery-core", [this, lane] { serve(lane); }));
  }
}

void Scheduler::serve(int lane) {
  run_this_thread_on(cpus_);
  const DefaultFloatMode float_mode;
  const ScopedCacheSizes cache_sizes(caches_);
  DeviceCore core(lane);
  board_.serve(core, /*may_move=*/lane < std::ssize(cpus_), [this] { return is_ending_.load(); });
}

}  // namespace tilery::detail

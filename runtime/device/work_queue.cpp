#include "runtime/device/work_queue.hpp"

#include <algorithm>
#include <utility>

#include "jit/support/cpus.hpp"

namespace tilery::detail {
namespace {

constinit thread_local bool serves_queue = false;

}  // namespace

bool WorkQueue::owns_this_thread() { return serves_queue; }

WorkQueue::WorkQueue(std::vector<int> cpus)
    : thread_(start_thread("tilery-stream", [this, cpus = std::move(cpus)] {
        run_this_thread_on(cpus);
        serve();
      })) {}

WorkQueue::~WorkQueue() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void WorkQueue::push(std::function<void()> work, std::size_t bytes) {
  const auto places = std::clamp<std::uint64_t>(bytes / bytes_per_place, 1, capacity / 4);
  {
    std::unique_lock lock(mutex_);
    if (!thread_.joinable()) {
      wait_until_finished(lock, std::exchange(pushed_, pushed_ + places));
      return run(lock, {std::move(work), places});
    }
    // Waiting for half of the room spares the host a wake-up for each launch.
    while (pushed_ - finished_ >= capacity) wait_until_finished(lock, pushed_ - capacity / 2);
    waiting_.push_back({std::move(work), places});
    pushed_ += places;
  }
  has_work_.notify_one();
}

std::exception_ptr WorkQueue::drain() {
  std::unique_lock lock(mutex_);
  wait_until_finished(lock, pushed_);
  return std::exchange(error_, nullptr);
}

bool WorkQueue::idle() const {
  const std::lock_guard lock(mutex_);
  return finished_ == pushed_;
}

std::exception_ptr WorkQueue::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

void WorkQueue::wait_until_finished(std::unique_lock<std::mutex>& lock, std::uint64_t count) {
  while (finished_ < count) {
    awaited_ = std::min(awaited_, count);
    has_finished_.wait(lock);
  }
}

void WorkQueue::serve() {
  serves_queue = true;
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Entry next = std::move(waiting_.front());
    waiting_.pop_front();
    run(lock, std::move(next));
  }
}

void WorkQueue::run(std::unique_lock<std::mutex>& lock, Entry entry) {
  lock.unlock();
  std::exception_ptr failure;
  try {
    entry.work();
  } catch (...) {
    failure = std::current_exception();
  }
  entry.work = nullptr;  // Its arrays are released before anyone learns that it has finished.

  lock.lock();
  if (!error_) error_ = std::move(failure);
  finished_ += entry.places;
  if (finished_ >= awaited_) {
    awaited_ = UINT64_MAX;
    has_finished_.notify_all();
  }
}

}  // namespace tilery::detail

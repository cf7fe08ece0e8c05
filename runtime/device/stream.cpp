#include "runtime/device/stream.hpp"

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <utility>

#include "dsl/error.hpp"
#include "jit/support/cpus.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/recording.hpp"
#include "runtime/device/work_queue.hpp"
#include "runtime/options/log.hpp"

namespace tilery {
namespace detail {
namespace {

void refuse_if_inherited(int generation, const char* what) {
  if (generation != fork_generation()) {
    throw Error("this {} belongs to the parent process: after a fork, make a new one in the child", what);
  }
}

std::unique_ptr<WorkQueue> new_queue(const Device& device) {
  const DeviceState& state = DeviceState::of(device);
  if (state.pool) return std::make_unique<WorkQueue>();
  if (!state.own_cpus.empty()) return std::make_unique<WorkQueue>(state.own_cpus);
  return std::make_unique<WorkQueue>(without_openmp_binding(cpus_of_this_thread()));
}

}  // namespace

/// One `record` of an event.
class Milestone {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Milestone() { sem_init(&gate_, 0, 0); }
  ~Milestone() { sem_destroy(&gate_); }
  Milestone(const Milestone&) = delete;
  Milestone& operator=(const Milestone&) = delete;

  void reach(std::exception_ptr error) {
    time_ = std::chrono::steady_clock::now();
    error_ = std::move(error);
    reached_ = true;
    sem_post(&gate_);
  }

  [[nodiscard]] bool reached() const {
    refuse_if_inherited(generation_, "event");
    return reached_;
  }

  Time wait() {
    if (!reached()) {
      const HostSpan span(SpanKind::synchronize, "wait for event");
      while (sem_wait(&gate_) != 0) continue;
      sem_post(&gate_);  // For the next waiter.
    }
    if (error_) std::rethrow_exception(error_);
    return time_;
  }

 private:
  int generation_ = fork_generation();
  sem_t gate_{};  // Unlike a condition variable, it can be destroyed in a child forked while a thread waited.
  std::atomic<bool> reached_ = false;
  Time time_;
  std::exception_ptr error_;
};

void enqueue(Stream& stream, std::function<void()> work, std::size_t bytes) {
  stream.queue().push(std::move(work), bytes);
}

}  // namespace detail

Stream::Stream(const Device& device) : device_(device), queue_(detail::new_queue(device)) {}

Stream::Stream(Stream&& other) noexcept = default;

Stream& Stream::operator=(Stream&& other) noexcept {
  Stream replaced(std::move(other));
  std::swap(device_, replaced.device_);
  std::swap(queue_, replaced.queue_);
  return *this;
}

Stream::~Stream() {
  if (!queue_) return;
  if (queue_->generation != detail::fork_generation()) {
    // Its thread does not exist in this process, so it can be neither joined nor destroyed.
    [[maybe_unused]] const detail::WorkQueue* abandoned = queue_.release();
    return;
  }
  try {
    synchronize();
  } catch (const std::exception& error) {
    detail::write_log_line(
        detail::LogLevel::error,
        detail::message("a stream was destroyed with an error that nobody had seen: {}", error.what()));
  }
}

detail::WorkQueue& Stream::queue() const {
  if (!queue_) throw Error("this stream was moved from");
  detail::refuse_if_inherited(queue_->generation, "stream");
  return *queue_;
}

void Stream::synchronize() {
  const detail::HostSpan span(detail::SpanKind::synchronize, "wait for stream");
  if (const std::exception_ptr error = queue().drain()) std::rethrow_exception(error);
}

bool Stream::query() const { return queue().idle(); }

void Stream::wait(const Event& event) {
  queue().push([event] { event.synchronize(); });
}

void Event::record(Stream& stream) {
  auto milestone = std::make_shared<detail::Milestone>();
  detail::WorkQueue& queue = stream.queue();
  queue.push([milestone, &queue] { milestone->reach(queue.error()); });
  milestone_ = std::move(milestone);
}

void Event::synchronize() const {
  if (milestone_) milestone_->wait();
}

bool Event::query() const { return !milestone_ || milestone_->reached(); }

double Event::elapsed_ms(const Event& end) const {
  if (!milestone_ || !end.milestone_) {
    throw Error("elapsed_ms: the {} event was never recorded", milestone_ ? "end" : "start");
  }
  return std::chrono::duration<double, std::milli>(end.milestone_->wait() - milestone_->wait()).count();
}

}  // namespace tilery

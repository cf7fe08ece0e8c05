#pragma once

#include <functional>
#include <memory>

#include "device.hpp"

namespace tilery {

class Event;
class Stream;

namespace detail {
class Milestone;
class WorkQueue;

/// Runs `work` on the stream's thread, after all that was queued before. What it throws comes out of `synchronize`.
/// `bytes` is the memory that was allocated for it.
void enqueue(Stream& stream, std::function<void()> work, std::size_t bytes = 0);
}  // namespace detail

/// A queue of launches that run in order, while the host and other streams go on. Safe from many threads at once.
/// On a device with a `pool` it has no thread, so whoever queues a launch runs it.
/// A forked child must make its own streams and events: using the parent's is an error.
class Stream {
 public:
  explicit Stream(const Device& device = Device());
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;

  /// Waits for the queued work. An error that no `synchronize` has reported is logged.
  ~Stream();

  [[nodiscard]] const Device& device() const { return device_; }

  /// Waits for all that is queued, and throws the first error since the last call. An error cancels only the launch
  /// that it arose in.
  void synchronize();

  /// Whether all that is queued has run.
  [[nodiscard]] bool query() const;

  /// Holds back later launches until the event's latest `record` is reached. The host does not wait.
  /// If the event reports an error, so does this stream.
  void wait(const Event& event);

 private:
  friend class Event;
  friend void detail::enqueue(Stream& stream, std::function<void()> work, std::size_t bytes);

  [[nodiscard]] detail::WorkQueue& queue() const;

  Device device_;
  std::unique_ptr<detail::WorkQueue> queue_;
};

/// A point in a stream, to order and time work by. One that was never recorded counts as reached.
/// A copy keeps the point that was recorded last. Any number of threads may use an event while none records it.
class Event {
 public:
  /// Marks the end of what is now queued on `stream`.
  void record(Stream& stream);

  /// Waits until the point is reached. Throws if the stream then held an error that it had not yet reported.
  void synchronize() const;

  /// Whether the point is reached.
  [[nodiscard]] bool query() const;

  /// The milliseconds from this event to `end`. Waits for both, which must have been recorded.
  [[nodiscard]] double elapsed_ms(const Event& end) const;

 private:
  std::shared_ptr<detail::Milestone> milestone_;
};

}  // namespace tilery

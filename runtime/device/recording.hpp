// The raw notes of a profile, and the way by which launches reach them.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "jit/step/peak_loop.hpp"
#include "jit/support/function_ref.hpp"
#include "runtime/device/core_log.hpp"

namespace tilery::detail {

struct StepFacts {
  std::string name{};
  std::string source{};
  int phase = 0;
  std::int64_t local_bytes = 0;    ///< Of the tiles that it reads and writes in local memory.
  std::optional<PeakLoop> peak{};  ///< Of a matmul.
};

struct PhaseFacts {
  std::string name;
  std::size_t end;  ///< It ends before this instruction of the plan's code.
};

/// What a report needs to know of a compiled kernel.
struct KernelFacts {
  std::string name{};
  std::vector<PhaseFacts> phases{};
  std::vector<StepFacts> steps{};
  std::int64_t local_bytes = 0;
};

struct Tally {
  std::int64_t calls = 0;
  Ticks ticks = 0;
};

/// The launches of one compiled kernel from one thread, on one count of cores.
struct KernelLog {
  /// Over all cores.
  [[nodiscard]] StepTotals totals_of(std::size_t step) const;

  std::shared_ptr<const void> code;  ///< Held so that no other kernel gets its address, by which the log is found.
  KernelFacts facts;
  std::vector<CoreLog> cores{};
  std::vector<Tally> phases{};
  Tally launches{};
};

struct ThreadLog {
  bool is_stream;
  SpanList timeline;  ///< What it did outside launches. An item is a place in `names`.
  std::vector<std::string> names{};
  std::map<std::pair<const void*, int>, KernelLog*> found{};
  std::deque<KernelLog> kernels{};
};

class Recording {
 public:
  explicit Recording(std::int64_t max_spans) : budget_(max_spans) {}

  /// Hands out tickets from now on. Only one recording may be open.
  void open();

  /// Waits for the tickets that are out. After that, the notes may be read.
  static void close();

  /// The calling thread's log for `code`. `describe` is called if there is none yet.
  KernelLog& kernel_log(const std::shared_ptr<const void>& code, int cores, FunctionRef<KernelFacts()> describe);

  /// Adds a span that ends now to the calling thread's lane.
  void note(SpanKind kind, std::string name, Ticks start);

  [[nodiscard]] const std::deque<ThreadLog>& threads() const { return threads_; }
  [[nodiscard]] Ticks origin() const { return origin_; }
  [[nodiscard]] double seconds_per_tick() const;

 private:
  ThreadLog& this_thread();

  static inline std::atomic<std::uint64_t> serials = 0;
  const std::uint64_t serial_ = ++serials;
  const std::chrono::steady_clock::time_point origin_time_ = std::chrono::steady_clock::now();
  const Ticks origin_ = ticks_now();
  std::mutex mutex_;
  std::map<std::thread::id, ThreadLog*> found_;
  std::deque<ThreadLog> threads_;
  std::atomic<std::int64_t> budget_;
  std::atomic<std::int64_t> touch_budget_ = 1 << 19;  ///< 16 MiB. The first touches stand for the rest.
};

/// The right to write to the recording that is open when it is made, if there is one. A queued launch carries its
/// ticket along, so it is recorded if it was queued in an active step, whenever it runs.
class ProfileTicket {
 public:
  ProfileTicket() {
    if (open_recording.load(std::memory_order_relaxed) != nullptr) take();
  }
  ProfileTicket(const ProfileTicket& other) : recording_(other.recording_) {
    if (recording_ != nullptr) ++tickets_out;
  }
  ProfileTicket& operator=(const ProfileTicket&) = delete;
  ~ProfileTicket() {
    if (recording_ != nullptr) --tickets_out;
  }

  /// Null unless a profiler is in an active step.
  [[nodiscard]] Recording* recording() const { return recording_; }

 private:
  friend class Recording;
  void take();

  static inline constinit std::atomic<Recording*> open_recording = nullptr;
  static inline constinit std::atomic<int> tickets_out = 0;
  Recording* recording_ = nullptr;
};

/// Shows a scope on the calling thread's lane, if a profiler is in an active step.
class HostSpan {
 public:
  HostSpan(SpanKind kind, std::string_view name) : kind_(kind), name_(name) {}
  ~HostSpan() {
    if (Recording* recording = ticket_.recording()) recording->note(kind_, std::string(name_), start_);
  }
  HostSpan(const HostSpan&) = delete;
  HostSpan& operator=(const HostSpan&) = delete;

 private:
  ProfileTicket ticket_;
  SpanKind kind_;
  std::string_view name_;
  Ticks start_ = ticket_.recording() != nullptr ? ticks_now() : 0;
};

/// Times a launch, or the phase with the number `item`, for a scope. With no log it does nothing.
class LaunchSpan {
 public:
  LaunchSpan(KernelLog* log, SpanKind kind, int item = 0)
      : log_(log), kind_(kind), item_(item), start_(log != nullptr ? ticks_now() : 0) {}
  ~LaunchSpan() {
    if (log_ != nullptr) finish();
  }
  LaunchSpan(const LaunchSpan&) = delete;
  LaunchSpan& operator=(const LaunchSpan&) = delete;

 private:
  void finish();

  KernelLog* log_;
  SpanKind kind_;
  int item_;
  Ticks start_;
};

}  // namespace tilery::detail

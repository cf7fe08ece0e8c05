// What one core notes while a launch is profiled. Only that core writes to its log, so nothing here takes a lock.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

namespace tilery::detail {

/// A reading of the cheapest clock. A `Recording` knows how long a tick is.
using Ticks = std::int64_t;

inline Ticks ticks_now() {
#if defined(__x86_64__)
  return static_cast<Ticks>(__builtin_ia32_rdtsc());
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

enum class SpanKind : std::uint8_t {
  profiler_step,  ///< From one `Profiler::step` to the next.
  compile,
  synchronize,
  launch,
  phase,  ///< The part of a launch up to a barrier: a region or a super kernel.
  step,
  tasks,  ///< A core's share of a parallel loop, or of a step that is split.
  wait,   ///< For the other cores to end their shares.
};

inline constexpr int no_step = -1;

struct Span {
  Ticks start, stop;
  SpanKind kind;
  int item;  ///< The number of the phase or the step.
};

/// One call of a step reads or writes one operand.
struct Touch {
  Ticks time;
  std::uintptr_t address;  ///< It only tells operands apart.
  std::int64_t bytes;
  int step;
};

/// Notes, within a budget that all such lists of a recording share.
template <class Note>
class NoteList {
 public:
  explicit NoteList(std::atomic<std::int64_t>& budget) : budget_(&budget) {}

  /// Whether there was room for it.
  bool add(const Note& note) {
    if (allowance_ == 0 && !draw_allowance()) {
      ++dropped_;
      return false;
    }
    --allowance_;
    notes_.push_back(note);
    return true;
  }

  [[nodiscard]] const std::deque<Note>& notes() const { return notes_; }
  [[nodiscard]] std::int64_t dropped() const { return dropped_; }

 private:
  bool draw_allowance() {
    constexpr int batch = 64;  // So that the cores rarely meet on the budget's cache line.
    if (dropped_ == 0 && budget_->fetch_sub(batch, std::memory_order_relaxed) > 0) allowance_ = batch;
    return allowance_ > 0;
  }

  std::atomic<std::int64_t>* budget_;
  int allowance_ = 0;
  std::int64_t dropped_ = 0;
  std::deque<Note> notes_;
};

using SpanList = NoteList<Span>;

struct alignas(64) StepTotals {
  void add(const StepTotals& more) {
    calls += more.calls;
    busy += more.busy;
    elapsed += more.elapsed;
    operations += more.operations;
    bytes += more.bytes;
  }

  std::int64_t calls = 0;
  Ticks busy = 0;     ///< Summed over the cores that worked for it.
  Ticks elapsed = 0;  ///< From the start to the end of each call.
  double operations = 0;
  double bytes = 0;
};

struct alignas(64) CoreLog {
  /// Charges the time since the last change to the step at hand, and gives that step.
  int turn_to(int next_step, Ticks now) {
    if (step != no_step) totals[step].busy += now - since;
    since = now;
    return std::exchange(step, next_step);
  }

  SpanList timeline;
  NoteList<Touch> touches;
  std::vector<StepTotals> totals;  ///< By step. They stay exact when the timeline is full.
  int step = no_step;
  Ticks since = 0;
};

/// For a scope, a core works for `step`, or for none. With no log it does nothing.
class Activity {
 public:
  Activity(CoreLog* log, SpanKind kind, int step) : log_(log), kind_(kind) {
    if (log_ == nullptr) return;
    start_ = ticks_now();
    outer_step_ = log_->turn_to(step, start_);
  }
  ~Activity() {
    if (log_ == nullptr) return;
    const Ticks stop = ticks_now();
    if (kind_ == SpanKind::step) log_->totals[log_->step].elapsed += stop - start_;
    log_->timeline.add({start_, stop, kind_, log_->turn_to(outer_step_, stop)});
  }
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

 private:
  CoreLog* log_;
  SpanKind kind_;
  int outer_step_ = no_step;
  Ticks start_ = 0;
};

}  // namespace tilery::detail

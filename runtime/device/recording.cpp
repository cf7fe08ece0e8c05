#include "runtime/device/recording.hpp"

#include <pthread.h>

#include "runtime/device/work_queue.hpp"

namespace tilery::detail {

StepTotals KernelLog::totals_of(std::size_t step) const {
  StepTotals sum;
  for (const CoreLog& core : cores) sum.add(core.totals[step]);
  return sum;
}

void Recording::open() {
  // A child has none of the threads that hold tickets, and must not write to its parent's profile.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    ProfileTicket::open_recording = nullptr;
    ProfileTicket::tickets_out = 0;
  });
  ProfileTicket::open_recording = this;
}

void Recording::close() {
  ProfileTicket::open_recording = nullptr;
  while (ProfileTicket::tickets_out != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

// The count rises first, so either `close` sees the ticket or the ticket sees no recording.
void ProfileTicket::take() {
  ++tickets_out;
  recording_ = open_recording;
  if (recording_ == nullptr) --tickets_out;
}

ThreadLog& Recording::this_thread() {
  constinit thread_local std::uint64_t known_serial = 0;
  constinit thread_local ThreadLog* known_log = nullptr;
  if (known_serial != serial_) {
    const std::lock_guard lock(mutex_);
    ThreadLog*& log = found_[std::this_thread::get_id()];
    if (log == nullptr) log = &threads_.emplace_back(ThreadLog{WorkQueue::owns_this_thread(), SpanList(budget_)});
    known_serial = serial_;
    known_log = log;
  }
  return *known_log;
}

KernelLog& Recording::kernel_log(const std::shared_ptr<const void>& code, int cores,
                                 FunctionRef<KernelFacts()> describe) {
  ThreadLog& thread = this_thread();
  KernelLog*& known = thread.found[{code.get(), cores}];
  if (known == nullptr) {
    KernelLog log{code, describe()};
    log.cores.assign(cores, CoreLog{SpanList(budget_), NoteList<Touch>(touch_budget_),
                                    std::vector<StepTotals>(log.facts.steps.size())});
    log.phases.resize(log.facts.phases.size());
    known = &thread.kernels.emplace_back(std::move(log));
  }
  return *known;
}

void Recording::note(SpanKind kind, std::string name, Ticks start) {
  ThreadLog& thread = this_thread();
  if (thread.timeline.add({start, ticks_now(), kind, static_cast<int>(thread.names.size())})) {
    thread.names.push_back(std::move(name));
  }
}

double Recording::seconds_per_tick() const {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - origin_time_;
  return elapsed.count() / static_cast<double>(std::max<Ticks>(ticks_now() - origin_, 1));
}

void LaunchSpan::finish() {
  const Ticks stop = ticks_now();
  Tally& tally = kind_ == SpanKind::launch ? log_->launches : log_->phases[item_];
  ++tally.calls;
  tally.ticks += stop - start_;
  log_->cores[0].timeline.add({start_, stop, kind_, item_});
}

}  // namespace tilery::detail

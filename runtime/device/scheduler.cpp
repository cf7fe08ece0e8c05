#include "runtime/device/scheduler.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <memory>
#include <thread>

#include "jit/support/float_mode.hpp"
#include "runtime/device/cpu_limits.hpp"
#include "runtime/device/device_core.hpp"
#include "runtime/device/threads.hpp"

namespace tilery::detail {
namespace {

using namespace std::chrono_literals;

// Waking a thread takes some tens of microseconds, so spinning for a few times that bounds the loss either way.
constexpr auto owner_patience = 100us;

// A worker offers its CPU to other threads between its spells of spinning, in case the machine is oversubscribed.
constexpr auto worker_spell = 10us;
constexpr int worker_spells = 30;

// Each core that joins wakes more, so the owner pays for few system calls.
constexpr int wake_fan_out = 2;

// Moving to another CPU takes about as long as waking does.
constexpr auto time_between_moves = 2ms;

constexpr std::uint64_t open_flag = std::uint64_t{1} << 31;
constexpr std::uint64_t one_offer = std::uint64_t{1} << 32;

constexpr std::uint32_t offer_in(std::uint64_t state) { return static_cast<std::uint32_t>(state / one_offer); }
constexpr bool has_helpers(std::uint64_t state) { return state % open_flag != 0; }
constexpr std::uint64_t bit_of(int slot) { return slot < 0 ? 0 : std::uint64_t{1} << slot; }

int usable_cores(const std::vector<int>& cpus) {
  const int allowed = static_cast<int>(cpus.empty() ? std::thread::hardware_concurrency() : cpus.size());
  return std::clamp(std::min(allowed, cpu_quota().value_or(allowed)), 1, Device::max_cores);
}

}  // namespace

Scheduler::Scheduler(const Scheduler* parents)
    : parents_(parents), generation_(fork_generation()), cpus_(allowed_cpus()), default_cores_(usable_cores(cpus_)) {}

Scheduler& Scheduler::instance() {
  // No guarded static, whose lock a fork could catch held.
  static constinit std::atomic<Scheduler*> current = nullptr;
  Scheduler* known = current.load(std::memory_order_acquire);
  if (known != nullptr && known->generation_ == fork_generation()) return *known;
  std::unique_ptr<Scheduler> fresh(new Scheduler(known));
  return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

void Scheduler::start_workers(int cores) {
  const std::lock_guard lock(starting_);
  for (int lane = lanes_; lane < cores; lanes_ = ++lane) {
    start_thread("tilery-core", [this, lane] { serve(lane); }).detach();
  }
}

void Scheduler::serve(int lane) {
  run_this_thread_on(cpus_);
  const DefaultFloatMode float_mode;
  DeviceCore core(lane);
  int found = -1;
  const auto has_offer = [&] { return (found = find_offer(core, 0)) >= 0; };
  std::chrono::steady_clock::time_point last_move{};
  // If no CPU is idle, Linux wakes a thread beside its waker and may leave it there for seconds, even where the other
  // CPUs run only background work.
  const auto keep_apart_from_owner = [&](const Slot& slot) {
    const int cpu = sched_getcpu();
    if (cpu != slot.owners_cpu.load(std::memory_order_relaxed) || lane >= std::ssize(cpus_)) return;
    const auto now = std::chrono::steady_clock::now();
    if (now - last_move < time_between_moves) return;
    last_move = now;
    move_this_thread_from(cpu);
  };
  while (true) {
    for (int spell = 0; spell < worker_spells && !spin_until(has_offer, worker_spell); ++spell) {
      std::this_thread::yield();
    }
    if (found >= 0) {
      keep_apart_from_owner(slots_[found]);
      help(found, core, 0);
    } else {
      core.trim_scratch();
      workers_[lane].sleep_unless(has_offer);
    }
  }
}

void Scheduler::run(Job& job, DeviceCore& owner) {
  if (job.cores > lanes_.load(std::memory_order_relaxed)) start_workers(job.cores);
  if (job.parent != nullptr) job.lineage = job.parent->lineage | bit_of(job.parent->slot);
  if (job.cores > 1) job.slot = take_slot(owner.lane());
  if (job.slot < 0) return owner.take_part(job);

  Slot& slot = slots_[job.slot];
  const int cpu = sched_getcpu();
  const int helpers = job.backlog(owner.lane(), wake_fan_out + 1) - 1;
  slot.job = &job;
  slot.owners_cpu.store(cpu, std::memory_order_relaxed);
  slot.cores.store(job.cores, std::memory_order_relaxed);
  slot.lineage.store(job.lineage, std::memory_order_relaxed);
  owner.seen_offers_[job.slot] = offer_in(slot.state += one_offer + open_flag);
  wake_helpers(job, helpers);
  owner.take_part(job);
  finish(job, owner);
  slot.taken.store(false, std::memory_order_release);
}

void Scheduler::announce_more_work(const Job& job, int helpers) {
  if (job.slot < 0) return;
  slots_[job.slot].state += one_offer;
  if (slots_[job.slot].owner.wake()) --helpers;
  wake_helpers(job, helpers);
}

int Scheduler::take_slot(int lane) {
  for (int probe = 0; probe < job_slots; ++probe) {
    const int index = (lane + probe) % job_slots;
    std::atomic<bool>& taken = slots_[index].taken;
    if (taken.load(std::memory_order_relaxed) || taken.exchange(true, std::memory_order_acquire)) continue;
    for (int used = slots_used_; used <= index && !slots_used_.compare_exchange_weak(used, index + 1);) continue;
    return index;
  }
  return -1;
}

void Scheduler::wake_helpers(const Job& job, int helpers) {
  int wanted = std::min(helpers, wake_fan_out);
  for (std::uint64_t around = job.lineage; around != 0 && wanted > 0; around &= around - 1) {
    if (slots_[std::countr_zero(around)].owner.wake()) --wanted;
  }
  for (int lane = 1; lane < job.cores && wanted > 0; ++lane) {
    if (workers_[lane].wake()) --wanted;
  }
}

// While it waits, the owner helps only with jobs nested in its own. Those use its memory as its own tasks would, while
// any other job could overwrite what its callers keep there.
void Scheduler::finish(Job& job, DeviceCore& owner) {
  Slot& slot = slots_[job.slot];
  std::uint32_t& seen = owner.seen_offers_[job.slot];
  const std::uint64_t within = bit_of(job.slot);
  const auto has_news = [&] {
    const std::uint64_t state = slot.state;
    return !has_helpers(state) || offer_in(state) != seen || find_offer(owner, within) >= 0;
  };
  while (true) {
    std::uint64_t state = slot.state;
    if (!has_helpers(state)) {
      // Helpers leave only when they find no task, so the job is done.
      if (slot.state.compare_exchange_strong(state, state - open_flag)) return;
    } else if (offer_in(state) != seen) {
      seen = offer_in(state);
      owner.take_part(job);
    } else if (const int nested = find_offer(owner, within); nested >= 0) {
      help(nested, owner, within);
    } else {
      const Activity waiting(owner.log(), SpanKind::wait, no_step);
      if (!spin_until(has_news, owner_patience)) slot.owner.sleep_unless(has_news);
    }
  }
}

// An offer that has closed again counts too: it shows that jobs are coming, and so keeps a worker awake.
int Scheduler::find_offer(DeviceCore& core, std::uint64_t within) {
  for (int index = 0, used = slots_used_; index < used; ++index) {
    const Slot& slot = slots_[index];
    if (offer_in(slot.state) != core.seen_offers_[index] && slot.admits(core.lane(), within)) return index;
  }
  return -1;
}

void Scheduler::help(int index, DeviceCore& core, std::uint64_t within) {
  Slot& slot = slots_[index];
  std::uint64_t state = slot.state;
  do {
    // If the slot passes to another job after this check, its offer number changes and the exchange fails.
    if (!slot.admits(core.lane(), within)) return;
    core.seen_offers_[index] = offer_in(state);
    if ((state & open_flag) == 0) return;
  } while (!slot.state.compare_exchange_weak(state, state + 1));

  Job& job = *slot.job;
  if (job.cores > 2) wake_helpers(job, job.backlog(core.lane(), wake_fan_out + 1) - 1);
  core.take_part(job);
  if (!has_helpers(--slot.state)) slot.owner.wake();
}

}  // namespace tilery::detail

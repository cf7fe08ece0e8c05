#include "runtime/device/board.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

#include "jit/support/cpus.hpp"
#include "runtime/device/device_core.hpp"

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

int wanted_helpers(Job& job, const DeviceCore& core) { return job.backlog(core.lane(), wake_fan_out + 1) - 1; }

// If no CPU is idle, Linux wakes a thread beside its waker and may leave it there for seconds, even where the other
// CPUs run only background work.
void keep_off(int owners_cpu, std::chrono::steady_clock::time_point& last_move) {
  if (sched_getcpu() != owners_cpu) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_move < time_between_moves) return;
  last_move = now;
  move_this_thread_from(owners_cpu);
}

}  // namespace

void Board::run(Job& job, DeviceCore& owner) {
  const int helpers = wanted_helpers(job, owner);  // Now, while no other core has its cache lines.
  if (!post(job, owner)) return owner.take_part(job);
  wake_helpers(job, helpers);
  work_on(job, owner);
  finish(job, owner);
}

bool Board::post(Job& job, DeviceCore& owner) {
  job.board = this;
  receive(owner);
  if (job.parent != nullptr) job.lineage = job.parent->lineage | bit_of(job.parent->slot);
  if (job.cores > 1) job.slot = take_slot(owner.lane());
  if (job.slot < 0) return false;

  const int cpu = sched_getcpu();
  const Door& own = door_for(owner, job.slot);
  for (Door& door : doors_of(job)) {
    door.job = &job;
    door.owners_cpu.store(cpu, std::memory_order_relaxed);
    door.cores.store(job.cores, std::memory_order_relaxed);
    door.lineage.store(job.lineage, std::memory_order_relaxed);
    const std::uint64_t state = door.state += one_offer + open_flag;
    if (&door == &own) owner.seen_offers_[job.slot] = offer_in(state);
  }
  list(job.slot);
  return true;
}

// While it waits, the owner helps only with jobs nested in its own. Those use its memory as its own tasks would, while
// any other job could overwrite what its callers keep there.
void Board::finish(Job& job, DeviceCore& owner) {
  const std::uint64_t within = bit_of(job.slot);
  const auto has_news = [&] {
    return is_deserted(job) || has_new_offer(owner, job.slot) || find_offer(owner, within) >= 0;
  };
  while (true) {
    // Helpers leave only when they find no task, so a deserted job is done. A task may pass between two doors while
    // they are read, but not without a new offer, so that is looked for afterwards.
    const bool was_deserted = is_deserted(job);
    if (has_new_offer(owner, job.slot)) {
      owner.seen_offers_[job.slot] = offer_in(door_for(owner, job.slot).state);
      work_on(job, owner);
    } else if (was_deserted) {
      if (std::ranges::all_of(doors_of(job), &Door::close)) break;
    } else if (const int nested = find_offer(owner, within); nested >= 0) {
      help(nested, owner, within);
    } else {
      const Activity waiting(owner.log(), SpanKind::wait, no_step);
      if (!spin_until(has_news, owner_patience)) slots_[job.slot].owner.sleep_unless(0, has_news);
    }
  }
  unlist(job.slot);
  slots_[job.slot].taken.store(false, std::memory_order_release);
}

void Board::visit(const Job& job, DeviceCore& core) {
  receive(core);
  help(job.slot, core, 0);
  serve(core, /*may_move=*/false, [&] { return is_deserted(job); });
}

void Board::serve(DeviceCore& core, bool may_move, FunctionRef<bool()> is_over) {
  int found = -1;
  bool was_over = false;
  const auto has_news = [&] {
    was_over = is_over();
    found = find_offer(core, 0);
    return was_over || found >= 0;
  };
  std::chrono::steady_clock::time_point last_move{};
  while (found >= 0 || !was_over) {
    for (int spell = 0; spell < worker_spells && !spin_until(has_news, worker_spell); ++spell) {
      std::this_thread::yield();
    }
    if (found >= 0) {
      if (may_move) keep_off(door_for(core, found).owners_cpu.load(std::memory_order_relaxed), last_move);
      help(found, core, 0);
    } else if (!was_over) {
      if (core.lane() != 0) core.trim_scratch();  // Lane 0 is in the middle of its launch.
      idle_.sleep_unless(core.lane(), has_news);
    }
  }
  wake_to_leave();
}

void Board::wake_to_leave() {
  for (int woken = 0; woken < wake_fan_out && idle_.wake_one(); ++woken) continue;
}

void Board::announce_more_work(const Job& job, int helpers) {
  if (job.slot < 0) return;
  for (Door& door : doors_of(job)) door.state += one_offer;
  list(job.slot);
  if (slots_[job.slot].owner.wake_one()) --helpers;
  wake_helpers(job, helpers);
}

bool Board::Door::close() {
  std::uint64_t seen = state;
  return !has_helpers(seen) && state.compare_exchange_strong(seen, seen & ~open_flag);
}

// A core that mistakes a new offer for one that it has seen misses a chance to help, and no more.
void Board::receive(DeviceCore& core) const {
  if (core.seen_on_ == this) return;
  core.seen_on_ = this;
  core.seen_offers_ = {};
}

int Board::take_slot(int lane) {
  for (int probe = 0; probe < job_slots; ++probe) {
    const int slot = (lane + probe) % job_slots;
    std::atomic<bool>& taken = slots_[slot].taken;
    if (!taken.load(std::memory_order_relaxed) && !taken.exchange(true, std::memory_order_acquire)) return slot;
  }
  return -1;
}

std::span<Board::Door> Board::doors_of(const Job& job) {
  return std::span(slots_[job.slot].doors).first(groups_for(job.cores));
}

Board::Door& Board::door_for(const DeviceCore& core, int slot) { return slots_[slot].doors[group_of(core.lane())]; }

bool Board::is_deserted(const Job& job) {
  return std::ranges::none_of(doors_of(job), [](const Door& door) { return has_helpers(door.state); });
}

void Board::list(int slot) {
  if (slot != 0) listed_ |= bit_of(slot);
}

bool Board::unlist(int slot) {
  if (slot == 0 || (listed_ & bit_of(slot)) == 0) return false;
  listed_ &= ~bit_of(slot);
  return true;
}

void Board::wake_helpers(const Job& job, int helpers) {
  int wanted = std::min(helpers, wake_fan_out);
  for (std::uint64_t around = job.lineage; around != 0 && wanted > 0; around &= around - 1) {
    if (slots_[std::countr_zero(around)].owner.wake_one()) --wanted;
  }
  while (wanted > 0 && idle_.wake_one(job.cores)) --wanted;
}

bool Board::has_new_offer(const DeviceCore& core, int slot) {
  return offer_in(door_for(core, slot).state) != core.seen_offers_[slot];
}

// An offer that has closed again counts too: it shows that jobs are coming, and so keeps a worker awake.
int Board::find_offer(const DeviceCore& core, std::uint64_t within) {
  for (std::uint64_t slots = listed_; slots != 0; slots &= slots - 1) {
    const int slot = std::countr_zero(slots);
    if (has_new_offer(core, slot) && door_for(core, slot).admits(core.lane(), within)) return slot;
  }
  return -1;
}

void Board::help(int slot, DeviceCore& core, std::uint64_t within) {
  Door& door = door_for(core, slot);
  std::uint64_t state = door.state;
  do {
    // If the slot passes to another job after this check, its offer number changes and the exchange fails.
    if (!door.admits(core.lane(), within)) return;
    core.seen_offers_[slot] = offer_in(state);
    if ((state & open_flag) == 0) return;
  } while (!door.state.compare_exchange_weak(state, state + 1));

  Job& job = *door.job;
  // Counting reads cache lines that other cores are writing, so it is done only if someone may be asleep.
  if (job.cores > 2 && (job.lineage != 0 || idle_.has_any(job.cores))) wake_helpers(job, wanted_helpers(job, core));
  work_on(job, core);
  if (!has_helpers(--door.state)) slots_[slot].owner.wake_one();
}

// The first core to run out of tasks takes the job off the list, unless more have been announced since it came.
void Board::work_on(Job& job, DeviceCore& core) {
  core.take_part(job);
  if (unlist(job.slot) && has_new_offer(core, job.slot)) list(job.slot);
}

}  // namespace tilery::detail

#include "runtime/profile/roofline.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>

#include "jit/backends/portable/peak_loops.hpp"
#include "jit/step/peak_loop.hpp"
#include "jit/support/caches.hpp"
#include "jit/support/memory_pool.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t task_bytes = std::size_t{1} << 20;

/// The best of a few trials, since whatever else runs on the machine can only slow one down. A trial is cut short where
/// tasks are very slow, as under an emulator.
double tasks_per_second(DeviceCore& owner, std::int64_t count, FunctionRef<void(int lane, std::int64_t index)> task) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(15);
  double best = 0;
  for (int trial = 0; trial < 2 || Clock::now() < deadline; ++trial) {
    const Clock::time_point start = Clock::now();
    std::atomic<std::int64_t> done = 0;
    owner.share(count, [&](DeviceCore& core, Tasks& tasks) {
      std::int64_t own = 0;
      while (const auto index = tasks.next()) {
        if (own > 0 && Clock::now() - start > std::chrono::milliseconds(30)) continue;
        task(core.lane(), *index);
        ++own;
      }
      done += own;
    });
    best = std::max(best, static_cast<double>(done) / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

/// `work` gives the number of operations that it did.
double ops_per_second(DeviceCore& owner, FunctionRef<double()> work) {
  return work() * tasks_per_second(owner, std::int64_t{128} * owner.cores(), [&](int, std::int64_t) { work(); });
}

/// Each task sweeps the `bytes` at `place(lane, index)`, until it has moved about `task_bytes`.
double bytes_per_second(DeviceCore& owner, std::int64_t count, std::size_t bytes,
                        FunctionRef<std::byte*(int lane, std::int64_t index)> place) {
  const std::size_t sweeps = std::max<std::size_t>(task_bytes / bytes, 1);
  const auto read = [&](int lane, std::int64_t index) {
    for (std::size_t sweep = 0; sweep < sweeps; ++sweep) read_at_peak(place(lane, index), bytes);
  };
  const auto copy = [&](int lane, std::int64_t index) {
    std::byte* const source = place(lane, index);
    for (std::size_t sweep = 0; sweep < sweeps; ++sweep) copy_at_peak(source, source + bytes / 2, bytes / 2);
  };
  const double rate = std::max(tasks_per_second(owner, count, read), tasks_per_second(owner, count, copy));
  return rate * static_cast<double>(sweeps * bytes);
}

MemoryLevel private_level(std::string_view name, std::int64_t capacity, const PooledBlock& buffer, DeviceCore& owner) {
  const std::size_t pitch = buffer.size() / task_bytes / owner.cores() * task_bytes;
  const std::size_t unit = 2 * peak_block_bytes;
  const std::size_t bytes = std::clamp<std::size_t>(capacity / 2 / unit * unit, unit, pitch);
  const auto own_part = [&](int lane, std::int64_t) { return buffer.data() + lane * pitch; };
  return {name, static_cast<double>(capacity * owner.cores()),
          bytes_per_second(owner, std::int64_t{32} * owner.cores(), bytes, own_part)};
}

double shared_bandwidth(std::size_t bytes, const PooledBlock& buffer, DeviceCore& owner) {
  const std::size_t count = std::clamp<std::size_t>(bytes / task_bytes, owner.cores(), buffer.size() / task_bytes);
  const auto part = [&](int, std::int64_t index) { return buffer.data() + index * task_bytes; };
  return bytes_per_second(owner, static_cast<std::int64_t>(count), task_bytes, part);
}

/// Whether a call is so short, or so small, that setting it up outweighs its work. A small one can be slow when cold.
bool is_slight(const Work& work) {
  return work.call_seconds < 1e-6 || work.bytes <= 512 * static_cast<double>(work.calls);
}

}  // namespace

std::size_t Roofline::level_for(std::int64_t working_set) const {
  std::size_t level = 0;
  while (static_cast<double>(working_set) > levels.at(level).capacity_bytes) ++level;
  return level;
}

Roofline measure_roofline(int cores) {
  const Launch launch(Device(), cores);
  const CacheSizes& caches = cache_sizes();
  DeviceCore& owner = launch.core();
  const std::size_t beyond_caches = std::clamp<std::size_t>(4 * caches.l3, 64 * task_bytes, 512 * task_bytes);
  const PooledBlock buffer(std::max(beyond_caches, owner.cores() * task_bytes));
  std::memset(buffer.data(), 1, buffer.size());  // Untouched pages would all be one page of zeros.
  return {
      owner.cores(),
      {{float_peak, ops_per_second(owner, [] { return repeat_float_multiply_adds(4'000); })}},
      {private_level("L1", caches.l1, buffer, owner), private_level("L2", caches.l2, buffer, owner),
       MemoryLevel{"L3", static_cast<double>(caches.l3), shared_bandwidth(caches.l3 / 4, buffer, owner)},
       MemoryLevel{"memory", std::numeric_limits<double>::infinity(), shared_bandwidth(buffer.size(), buffer, owner)}}};
}

void measure_peak(Roofline& roofline, const PeakLoop& loop) {
  if (roofline.peaks.contains(loop.name)) return;
  const Launch launch(Device(), roofline.cores);
  roofline.peaks[loop.name] = ops_per_second(launch.core(), [&] { return loop.run(); });
}

RooflineShare place_on_roofline(const Work& work, const Roofline& roofline) {
  if (work.seconds <= 0) return {0, overhead_bound};
  constexpr double noise = 1.1;
  RooflineShare tightest{work.operations / work.seconds / roofline.peaks.at(work.peak), "compute"};
  double passing_bytes = 0;
  for (std::size_t level = roofline.levels.size(); level-- > 0;) {
    passing_bytes += work.sources[level] * work.bytes;
    const double share = passing_bytes / work.seconds / roofline.levels[level].bytes_per_second;
    if (share > tightest.share && (share <= noise || level == 0)) tightest = {share, roofline.levels[level].name};
  }
  if (tightest.share < 1.0 / 3 && is_slight(work)) tightest.bound = overhead_bound;
  return tightest;
}

}  // namespace tilery::detail

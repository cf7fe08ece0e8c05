#include "runtime/device/device_core.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "dsl/error.hpp"
#include "jit/support/cpus.hpp"
#include "runtime/device/cpu_limits.hpp"
#include "runtime/device/stream.hpp"
#include "tests/runtime/device/cores.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;
using namespace tilery::detail;
using test::eventually;
using test::on_each_core;

namespace {

using Counters = std::vector<std::atomic<int>>;

bool all_equal(const Counters& counters, int value) {
  return std::all_of(counters.begin(), counters.end(), [value](const auto& counter) { return counter == value; });
}

bool other_workers_sleep() {
  const std::vector<test::Thread> workers = test::threads_named("tilery-core");
  return std::ranges::all_of(workers,
                             [](const test::Thread& one) { return one.sleeps || one.id == syscall(SYS_gettid); });
}

struct RandomGraph {
  RandomGraph(int size, unsigned seed) : successors(size), predecessors(size), predecessor_counts(size) {
    std::mt19937 random(seed);
    for (int node = 1; node < size; ++node) {
      for (unsigned edges = random() % 4; edges > 0; --edges) {
        const int before = static_cast<int>(random() % node);
        successors[before].push_back(node);
        predecessors[node].push_back(before);
        ++predecessor_counts[node];
      }
    }
  }
  std::vector<std::vector<int>> successors;
  std::vector<std::vector<int>> predecessors;
  std::vector<int> predecessor_counts;
};

// Of each kind, and with more cores than one group of lanes, and than one word of sleepers.
Device any_device() {
  return GENERATE(Device(0, {.cores = 1}), Device(0, {.cores = 2}), Device(0, {.cores = 5}),
                  Device(0, {.cores = 70, .cpus = allowed_cpus()}),
                  Device(0, {.cores = 3, .pool = test::run_on_threads}),
                  Device(0, {.cores = 10, .pool = test::run_on_threads}));
}

struct FakeRoot {
  ~FakeRoot() { std::filesystem::remove_all(path); }
  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(path + file).parent_path());
    std::ofstream(path + file) << text;
  }
  std::string path = std::filesystem::temp_directory_path() / ("tilery-cgroups-" + std::to_string(getpid()));
};

}  // namespace

TEST_CASE("each index runs once, at any depth of nesting", "[device]") {
  const Launch launch(any_device(), 0);
  const int count = GENERATE(0, 1, 2, 3, 17);
  CAPTURE(launch.core().cores(), count);
  Counters runs(count * count * count);
  for (int round = 0; round < 20; ++round) {
    launch.core().for_each(count, [&](Core& outer, std::int64_t i) {
      outer.for_each(count, [&](Core& inner, std::int64_t j) {
        inner.for_each(count, [&](Core&, std::int64_t k) { ++runs[(i * count + j) * count + k]; });
      });
    });
  }
  CHECK(all_equal(runs, 20));
}

TEST_CASE("a thief gets each index that is left, and the backlog follows", "[device]") {
  const int cores = GENERATE(2, 8, 9, 64, 1024), count = GENERATE(0, 1, 5, 64, 200);
  const int thief = GENERATE_COPY(0, cores - 1);
  CAPTURE(cores, count, thief);
  IndexRanges indices(count, cores);
  std::vector<int> claims(count);
  for (int lane = 0; lane < std::min(cores, 64); lane += 3) {
    IndexRanges::Cursor cursor = indices.start(lane);
    if (const auto index = indices.claim(cursor)) ++claims.at(*index);
  }
  IndexRanges::Cursor cursor = indices.start(thief);
  for (auto left = std::ranges::count(claims, 0); left > 0; --left) {
    REQUIRE(indices.unclaimed(thief, 3) == std::min<std::int64_t>(left, 3));
    ++claims.at(indices.claim(cursor).value());
  }
  CHECK(indices.unclaimed(thief, 3) == 0);
  CHECK(!indices.claim(cursor));
  CHECK(claims == std::vector<int>(count, 1));
}

TEST_CASE("many sleeping cores all wake, for a job and for one nested in it", "[device]") {
  const int cores = 70;
  const Launch launch(Device(0, {.cpus = allowed_cpus()}), cores);
  Counters visits(cores);
  const auto meet = [&](DeviceCore& owner) {
    if (!eventually(other_workers_sleep)) throw Error("the workers stay awake");
    on_each_core(owner, cores, [&](DeviceCore& core) { ++visits[core.lane()]; });
  };
  meet(launch.core());
  meet(launch.core());
  launch.core().run_graph(std::vector<std::vector<int>>(1), std::vector{0}, [&](DeviceCore& core, int) { meet(core); });
  CHECK(all_equal(visits, 3));
}

TEST_CASE("more jobs than the board holds still run", "[device]") {
  const Launch launch(Device(), 2);
  std::atomic<int> leaves = 0;
  std::function<void(Core&, int)> descend = [&](Core& core, int depth) {
    core.for_each(2,
                  [&](Core& next, std::int64_t i) { i == 0 && depth > 0 ? descend(next, depth - 1) : void(++leaves); });
  };
  descend(launch.core(), 2 * job_slots);
  CHECK(leaves == 2 * job_slots + 2);
}

TEST_CASE("a launch gets the cores that it asks for, with a memory each, and no others", "[device]") {
  const int cores = GENERATE(6, 2, 1);
  const Launch launch(Device(), cores);
  std::vector<std::byte*> memories(cores);
  on_each_core(launch.core(), cores, [&](DeviceCore& core) { memories.at(core.lane()) = core.local_memory(); });
  CHECK(std::set(memories.begin(), memories.end()).size() == memories.size());

  Counters bodies(Device::max_cores);
  launch.core().share(20000, [&](DeviceCore& core, Tasks& tasks) {
    ++bodies[core.lane()];
    while (tasks.next()) continue;
  });
  for (int lane = 0; lane < 8; ++lane) CHECK(bodies[lane] <= (lane < cores ? 1 : 0));
}

TEST_CASE("a core that waits for its job helps with the jobs nested in it", "[device]") {
  const Launch launch(Device(), 2);
  std::atomic<int> helped = 0;
  on_each_core(launch.core(), 2, [&](DeviceCore& core) {
    if (core.lane() == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Long enough for the owner to fall asleep.
    on_each_core(core, 2, [&](DeviceCore&) { ++helped; });
  });
  CHECK(helped == 2);
}

TEST_CASE("a core that waits for its job stays out of other launches", "[device]") {
  const Launch launch(Device(), 2);
  std::atomic<bool> strayed = false;
  on_each_core(launch.core(), 2, [&](DeviceCore& core) {
    if (core.lane() == 0) return;
    std::thread([&] {
      Launch(Device(), 2).core().for_each(20, [&](Core& member, std::int64_t) {
        if (&member == &launch.core()) strayed = true;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      });
    }).join();
  });
  CHECK(!strayed);
}

TEST_CASE("cores count as available once a loop has no task left for them", "[device]") {
  const Launch launch(Device(), 2);
  CHECK(launch.core().available() == 2);
  std::atomic<int> fewest = 2;
  launch.core().for_each(100, [&](Core& core, std::int64_t) {
    if (core.available() == 1) fewest = 1;
  });
  CHECK(fewest == 1);
  std::atomic<int> total = 0;
  on_each_core(launch.core(), 2, [&](DeviceCore& core) { total += core.available(); });
  CHECK(total == 4);
}

TEST_CASE("nodes that wait in a graph keep no core from a large one", "[device]") {
  const std::vector<std::vector<int>> successors(100);
  std::atomic<int> total = 0;
  Launch(Device(), 2).core().run_graph(successors, std::vector<int>(100), [&](DeviceCore& core, int) {
    total += core.available();
  });
  CHECK(total == 200);
}

TEST_CASE("an exception cancels the remaining tasks and leaves the core usable", "[device]") {
  const Launch launch(any_device(), 0);
  const auto fail_once = [](Core&, std::int64_t index) {
    if (index == 5) throw Error("task {} failed", index);
  };
  CHECK_THROWS_WITH(launch.core().for_each(INT64_MAX, fail_once), "task 5 failed");
  const auto fail_within = [&](Core& core, std::int64_t) { core.for_each(10, fail_once); };
  CHECK_THROWS_WITH(launch.core().for_each(INT64_MAX, fail_within), "task 5 failed");
  Counters runs(100);
  launch.core().for_each(100, [&](Core&, std::int64_t index) { ++runs[index]; });
  CHECK(all_equal(runs, 1));
}

TEST_CASE("a node runs once, after its predecessors", "[device][graph]") {
  const Launch launch(any_device(), 0);
  for (int size = 0; size < 150; ++size) {
    const RandomGraph graph(size, size);
    std::vector<int> runs(size);  // Not atomic: ThreadSanitizer checks the ordering too.
    std::atomic<bool> early = false;
    launch.core().run_graph(graph.successors, graph.predecessor_counts, [&](DeviceCore& core, int node) {
      for (const int before : graph.predecessors[node]) {
        if (runs[before] != 1) early = true;
      }
      core.for_each(node % 3, [](Core&, std::int64_t) {});
      ++runs[node];
    });
    REQUIRE(!early);
    REQUIRE(runs == std::vector<int>(size, 1));
  }
}

TEST_CASE("branches of a graph run side by side, and a failure stops what follows", "[device][graph]") {
  const Launch launch(Device(), 2);
  const std::vector<std::vector<int>> diamond = {{1, 2}, {3}, {3}, {}};
  std::atomic<int> in_branches = 0;
  std::atomic<bool> reached_end = false;
  const auto node = [&](DeviceCore&, int index) {
    if (index == 0) return std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (index == 3) return reached_end.store(true);
    ++in_branches;
    if (eventually([&] { return in_branches == 2; }) && index == 2) throw Error("both ran");
  };
  CHECK_THROWS_WITH(launch.core().run_graph(diamond, std::vector{0, 1, 1, 2}, node), "both ran");
  CHECK(!reached_end);
}

TEST_CASE("many threads launch at once", "[device]") {
  Counters sums(6);
  std::vector<std::thread> threads;
  for (std::atomic<int>& sum : sums) {
    threads.emplace_back([&sum] {
      for (int round = 0; round < 1000; ++round) {
        Launch(Device(round % 2), 3).core().for_each(5, [&](Core&, std::int64_t i) { sum += static_cast<int>(i); });
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(all_equal(sums, 10000));
}

TEST_CASE("scratch stays between launches, and a nested launch has its own", "[device][memory]") {
  std::byte* const first = Launch(Device(), 1).core().scratch(Scratch::task, 1000);
  const Launch launch(Device(), 1);
  CHECK(launch.core().scratch(Scratch::task, 10) == first);
  CHECK(reinterpret_cast<std::uintptr_t>(first) % 64 == 0);
  CHECK(launch.core().scratch(Scratch::shared, 0) != nullptr);
  CHECK(Launch(Device(), 1).core().scratch(Scratch::task, 10) != first);
  CHECK_THROWS_WITH(launch.core().scratch(Scratch::task, SIZE_MAX), mentions("out of memory"));
  launch.core().scratch(Scratch::task, 5000)[4999] = std::byte{1};
}

TEST_CASE("every core rounds to nearest, and the caller keeps its mode", "[device]") {
  std::fesetround(FE_UPWARD);
  std::atomic<int> nearest = 0;
  on_each_core(Launch(Device(), 7).core(), 7, [&](DeviceCore&) { nearest += test::rounds_up() ? 0 : 1; });
  const bool still_upward = test::rounds_up();
  std::fesetround(FE_TONEAREST);
  CHECK(nearest == 7);
  CHECK(still_upward);
}

TEST_CASE("a bad device or core count is an error", "[device]") {
  CHECK_THROWS_WITH(Device(16), mentions("no device 16"));
  CHECK_THROWS_WITH(Device(0, {.cores = -1}), mentions("cores is -1"));
  CHECK_THROWS_WITH(Launch(Device(), 1025), mentions("from 1 to 1024"));
  CHECK(Launch(Device(1, {.cores = 3}), 0).core().cores() == 3);
  for (const char* bad : {"x", "-1", "16", "1.5", "99999999999999999999"}) {
    setenv("TILE_FWK_DEVICE_ID", bad, 1);
    CHECK_THROWS_WITH(Device(), mentions(message("TILE_FWK_DEVICE_ID is '{}'", bad)));
  }
  setenv("TILE_FWK_DEVICE_ID", "3", 1);
  CHECK(Stream().device().id() == 3);
  unsetenv("TILE_FWK_DEVICE_ID");
}

TEST_CASE("the tightest CPU quota counts, in either version of cgroups", "[device][limits]") {
  const FakeRoot root;
  CHECK(!cpu_quota(root.path));
  SECTION("v2, with the limit on an ancestor") {
    root.write("/proc/self/cgroup", "0::/pods/one\n");
    root.write("/proc/self/mountinfo", "30 2 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
    root.write("/cg/pods/one/cpu.max", "max 100000\n");
    CHECK(!cpu_quota(root.path));
    root.write("/cg/pods/cpu.max", "250000 100000\n");
    root.write("/cg/cpu.max", "800000 100000\n");
    CHECK(cpu_quota(root.path) == 3);
  }
  SECTION("v1, in a container that mounts its own group") {
    root.write("/proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n");
    root.write("/proc/self/mountinfo", "30 2 0:26 /docker/abc /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    root.write("/cg/cpu/cpu.cfs_period_us", "100000\n");
    root.write("/cg/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK(!cpu_quota(root.path));
    root.write("/cg/cpu/cpu.cfs_quota_us", "50000\n");
    CHECK(cpu_quota(root.path) == 1);
  }
}

TEST_CASE("cache sizes are those of the given CPUs, and the smaller where they differ", "[device][limits]") {
  const FakeRoot root;
  for (const auto& [cpu, size] : {std::pair(0, "2048K"), {1, "2048K"}, {2, "256K"}}) {
    const std::string folder = message("/sys/devices/system/cpu/cpu{}/cache/index0/", cpu);
    root.write(folder + "level", "2");
    root.write(folder + "type", "Unified");
    root.write(folder + "size", size);
  }
  CHECK(cache_sizes_of({0, 1}, root.path).l2 == 2048 << 10);
  CHECK(cache_sizes_of({2}, root.path).l2 == 256 << 10);
  CHECK(cache_sizes_of({0, 1, 2}, root.path).l2 == 256 << 10);
}

TEST_CASE("idle workers sleep", "[device]") {
  on_each_core(Launch(Device(), 3).core(), 3, [](DeviceCore&) {});
  CHECK(eventually(other_workers_sleep));
}

TEST_CASE("a forked child has cores of its own, within its affinity mask", "[device][fork]") {
  if (test::sanitized) return;
  on_each_core(Launch(Device(), 2).core(), 2, [](DeviceCore&) {});
  CHECK(test::holds_in_child([] {
    const int cpu = allowed_cpus().back();
    run_this_thread_on({cpu});
    std::atomic<int> on_that_cpu = 0;
    on_each_core(Launch(Device(), 2).core(), 2, [&](DeviceCore&) { on_that_cpu += sched_getcpu() == cpu ? 1 : 0; });
    return Device().cores() == 1 && on_that_cpu == 2;
  }));
}

// Where a device's work runs: on the CPUs that it is given, on threads that it is lent, and beside OpenMP.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <optional>
#include <tilery/tilery.hpp>

#include "jit/support/cpus.hpp"
#include "tests/runtime/device/cores.hpp"
#include "tests/runtime/device/kernels.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;
using detail::allowed_cpus;
using detail::cpus_of_this_thread;
using detail::DeviceCore;
using detail::Launch;

namespace {

using Cpus = std::vector<int>;
using Work = std::function<void(int)>;

std::size_t own_threads() { return test::threads_named("tilery-").size(); }

/// The affinity masks of `count` cores of the default device.
std::vector<Cpus> cpus_of_cores(int count) {
  std::vector<Cpus> masks(count);
  test::on_each_core(Launch(Device(), count).core(), count,
                     [&](DeviceCore& core) { masks[core.lane()] = cpus_of_this_thread(); });
  return masks;
}

Cpus cpus_of_stream(const Device& device) {
  Cpus mask;
  Stream stream(device);
  detail::enqueue(stream, [&] { mask = cpus_of_this_thread(); });
  stream.synchronize();
  return mask;
}

bool adds_one() { return test::all_are(test::add_one()(Array::zeros({test::many}))[0], 1); }

// Pools that are too busy to do as they are asked.
void backwards_in_turn(int threads, const Work& work) {
  while (threads > 0) work(--threads);
}
void last_alone(int threads, const Work& work) { work(threads - 1); }

}  // namespace

TEST_CASE("a device's cores and streams stay on its CPUs, and its threads end with it", "[cpus]") {
  const Cpus all = allowed_cpus(), last = {all.back()};
  REQUIRE(cpus_of_cores(3) == std::vector(3, all));
  const std::size_t before = own_threads();
  {
    const Device device(2, {.cpus = last});
    CHECK(device.cores() == 1);
    CHECK(device.cpus() == last);
    CHECK(cpus_of_stream(device) == last);
    const ScopedDevice scope(device);
    CHECK(Device().id() == 2);
    CHECK(cpus_of_cores(3) == std::vector(3, last));
    CHECK(adds_one());
    CHECK(test::eventually([&] { return own_threads() == before + 2; }));
    CHECK(Device(0).cpus() == all);
    CHECK(Device(0, {.cpus = {all.rbegin(), all.rend()}}).cpus() == all);
  }
  CHECK(test::eventually([&] { return own_threads() == before; }));
  CHECK(cpus_of_cores(3) == std::vector(3, all));
}

TEST_CASE("scopes of devices end in any order, and hold for their own thread alone", "[cpus]") {
  const Cpus all = allowed_cpus();
  std::optional<ScopedDevice> first(Device(1, {.cpus = {all.front()}})), second(Device(2));
  std::optional<ScopedDevice> third(Device(3, {.cpus = {all.back()}}));
  int elsewhere = -1;
  std::thread([&] { elsewhere = Device().id(); }).join();
  CHECK(elsewhere == 0);
  first.reset();
  CHECK(Device().id() == 3);
  CHECK(cpus_of_this_thread() == Cpus{all.back()});
  third.reset();
  CHECK(Device().id() == 2);
  CHECK(cpus_of_this_thread() == all);
  second.reset();
  CHECK(Device().id() == 0);
}

TEST_CASE("every core of a launch sees the cache sizes of its device", "[cpus]") {
  const Device device =
      GENERATE(Device(0, {.cpus = {allowed_cpus().back()}}), Device(0, {.pool = test::run_on_threads}));
  const detail::CacheSizes* outside = &detail::cache_sizes();
  std::vector<const detail::CacheSizes*> seen(3);
  test::on_each_core(Launch(device, 3).core(), 3,
                     [&](DeviceCore& core) { seen[core.lane()] = &detail::cache_sizes(); });
  CHECK(seen == std::vector(3, seen[0]));
  CHECK(seen[0] != outside);
  CHECK(seen[0]->l2 == detail::cache_sizes_of(device.cpus()).l2);
  CHECK(&detail::cache_sizes() == outside);
}

TEST_CASE("CPUs that a device cannot have are an error", "[cpus]") {
  const int cpu = allowed_cpus().front(), bad = GENERATE(-1, 1 << 20);
  CHECK_THROWS_WITH(Device(1, {.cpus = {cpu, bad}}), mentions(detail::message("device 1: CPU {} is not among", bad)));
  CHECK_THROWS_WITH(Device(1, {.cpus = {cpu, cpu}}), mentions("is listed twice"));
  CHECK_THROWS_WITH(Device(1, {.cpus = {cpu}, .pool = last_alone}), mentions("both cpus and a pool"));
}

TEST_CASE("on any pool, a kernel gives the same bits and the device starts no thread", "[pool]") {
  const Kernel branches = jit("branches", [](Tensor x, Tensor w) {
    const SuperKernel scope("branches");
    return cat({softmax(matmul(x, w)), exp(matmul(x * 2, w) / sum(x * x))});
  });
  const Array x = Array::random({300, 256}), w = Array::random({256, 256}, f32, {.seed = 1});
  const Array expected = branches(x, w)[0];

  const HostPool pool = GENERATE(as<HostPool>(), test::run_on_threads, backwards_in_turn, last_alone);
  const std::size_t before = own_threads();
  int calls = 0;
  const auto counted = [&](int threads, const Work& work) {
    ++calls;
    pool(threads, work);
  };
  const ScopedDevice scope(Device(0, {.cores = 11, .pool = counted}));
  test::add_one()(Array::zeros({8}));
  CHECK(calls == 0);
  CHECK(test::same_bits(branches(x, w)[0], expected));
  CHECK(std::exchange(calls, 0) > 0);
  Stream stream;
  CHECK(test::same_bits(branches.launch(stream, x, w)[0], expected));
  CHECK(calls > 0);
  CHECK(stream.query());
  CHECK(own_threads() <= before);
}

TEST_CASE("lent threads wake for nested jobs, round to nearest, and keep their own mode", "[pool]") {
  std::atomic<int> nearest = 0, still_upward = 0;
  const auto upward = [&](int threads, const Work& work) {
    test::run_on_threads(threads, [&](int thread) {
      std::fesetround(FE_UPWARD);
      work(thread);
      still_upward += test::rounds_up() ? 1 : 0;
    });
  };
  const int cores = 10, poster = GENERATE(0, 9);
  test::on_each_core(Launch(Device(0, {.pool = upward}), cores).core(), cores, [&](DeviceCore& core) {
    if (core.lane() != poster) return;
    const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };  // The others fall asleep.
    nap();
    test::on_each_core(core, cores, [&](DeviceCore&) { nearest += test::rounds_up() ? 0 : 1; });
    nap();
  });
  CHECK(nearest == cores);
  CHECK(still_upward == cores);
}

TEST_CASE("many threads share a pool, and a stream on it runs their launches one at a time", "[pool]") {
  const Device device(0, {.cores = 2, .pool = test::run_on_threads});
  const Kernel count_up = jit("count_up", [](Tensor x) { x(all) += 1; });
  const Array shared = Array::zeros({test::many});
  Stream stream(device);
  std::atomic<int> right = 0;
  test::run_on_threads(4, [&](int) {
    const ScopedDevice scope(device);
    const Array own = Array::zeros({test::many});
    for (int launch = 0; launch < 10; ++launch) {
      count_up(own);
      count_up.launch(stream, shared);
    }
    right += test::all_are(own, 10) ? 1 : 0;
  });
  CHECK(right == 4);
  CHECK(test::all_are(shared, 40));
}

TEST_CASE("a pool that breaks its promise gives an error, and the next launch works", "[pool]") {
  HostPool pool;
  const ScopedDevice scope(
      Device(0, {.cores = 2, .pool = [&](int threads, const Work& work) { pool(threads, work); }}));
  pool = [](int, const Work&) {};
  CHECK_THROWS_WITH(adds_one(), mentions("returned without calling work"));
  pool = [](int threads, const Work& work) { work(threads); };
  CHECK_THROWS_WITH(adds_one(), mentions("called work(2), but was asked for 2 threads"));
  pool = [](int threads, const Work& work) { test::run_on_threads(threads, [&](int) { work(0); }); };
  CHECK_THROWS_WITH(adds_one(), mentions("called work(0) twice"));
  pool = [](int, const Work&) { throw Error("shutting down"); };
  CHECK_THROWS_WITH(adds_one(), mentions("shutting down"));
  Stream stream;
  test::add_one().launch(stream, Array::zeros({test::many}));
  CHECK_THROWS_WITH(stream.synchronize(), mentions("shutting down"));
  pool = test::run_on_threads;
  CHECK(adds_one());
}

#ifndef TILERY_SANITIZED
TEST_CASE("a forked child may use a device with CPUs of its own, or just drop it", "[cpus][fork]") {
  const Cpus last = {allowed_cpus().back()};
  std::optional<ScopedDevice> scope(Device(0, {.cpus = last}));
  REQUIRE(cpus_of_cores(2) == std::vector(2, last));
  const bool launches = GENERATE(false, true);
  CHECK(test::holds_in_child([&] {
    const bool stays = !launches || cpus_of_cores(2) == std::vector(2, last);
    scope.reset();
    return stays && test::eventually([] { return own_threads() == 0; });
  }));
}

TEST_CASE("where OpenMP binds the main thread, the device has all that the process was given, and no more",
          "[limits]") {
  const char* const runtime = GENERATE("libgomp.so.1", "libomp.so.5");
  const auto load = [&] { return dlopen(runtime, RTLD_NOW | RTLD_LOCAL); };
  if (!test::holds_in_child(load)) {
    WARN(runtime << " is not installed");
    return;
  }
  const Cpus all = allowed_cpus(), first = {all.front()}, last = {all.back()};
  // `given` is the mask that the process starts with, and `later` one that it sets once OpenMP has bound it.
  const auto gets = [&](const Cpus& expected, const char* variable, const std::string& value, const Cpus& given,
                        const Cpus& later = {}) {
    return test::holds_in_child([&] {
      detail::run_this_thread_on(given);
      setenv(variable, value.c_str(), 1);
      reinterpret_cast<int (*)()>(dlsym(load(), "omp_get_num_places"))();  // LLVM's binds at its first use.
      if (!later.empty()) detail::run_this_thread_on(later);
      const Cpus bound = cpus_of_this_thread();
      return Device().cpus() == expected && cpus_of_cores(2) == std::vector{bound, expected} &&
             cpus_of_stream(Device()) == expected;
    });
  };
  CHECK(gets(all, "OMP_PROC_BIND", "true", all));
  CHECK(gets(all, "OMP_PLACES", "threads", all));
  CHECK(gets(first, "OMP_PROC_BIND", "true", first));
  CHECK(gets(last, "OMP_PROC_BIND", "true", last));
  CHECK(gets(last, "OMP_PROC_BIND", "true", all, last));
  CHECK(gets(last, "GOMP_CPU_AFFINITY", detail::message("{} {}", all.back(), all.front()), last));
}
#endif

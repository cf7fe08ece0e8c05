// Kernels among the other things in a process: threads, forks, the affinity mask, floating-point flags and memory.
#include <sched.h>

#include <atomic>
#include <cfenv>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>
#include <tilery/tilery.hpp>

#include "jit/support/cpus.hpp"
#include "runtime/device/recording.hpp"
#include "tests/runtime/device/cores.hpp"
#include "tests/runtime/device/kernels.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

using namespace tilery;

namespace {

#ifndef TILERY_SANITIZED
bool adds_one(const Kernel& add_one) { return test::all_are(add_one(Array::zeros({test::many}))[0], 1); }

std::int64_t resident_bytes() {
  std::int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

/// How much the process grows in the second half of `count` calls, when its caches and pools should be full.
template <class Call>
std::int64_t late_growth(int count, const Call& call) {
  for (int index = 0; index < count / 2; ++index) call(index);
  const std::int64_t before = resident_bytes();
  for (int index = count / 2; index < count; ++index) call(index);
  return resident_bytes() - before;
}
#endif

}  // namespace

TEST_CASE("many threads call one kernel at once, and it compiles once", "[threads]") {
  const Kernel product = jit("product", [](Tensor x, Tensor w) { return relu(matmul(x, w)); },
                             {input("x", {Dynamic, 64}), constant("w", {64, 128})});
  const Array w = Array::random({64, 128}, f32, {.low = 1, .high = 1});
  Stream shared;
  std::atomic<int> ready = 0, right = 0;
  test::run_on_threads(8, [&](int thread) {
    const Array x = Array::random({20 + thread, 64}, f32, {.low = thread, .high = thread});
    ++ready;
    test::eventually([&] { return ready == 8; });
    for (int launch = 0; launch < 10; ++launch) {
      const Array direct = product(x, w)[0], queued = product.launch(shared, x, w)[0];
      shared.synchronize();
      right += test::all_are(direct, 64.0F * static_cast<float>(thread)) && test::same_bits(direct, queued) ? 1 : 0;
    }
  });
  CHECK(right == 80);
  CHECK(product.compile_count() == 1);
}

TEST_CASE("threads with different options each get their own variant", "[threads]") {
  const Kernel kernel = jit("round_trip", [](Tensor x) { return cast((x + 1) - x, f32); });
  const Array x = Array::random({100}, f16, {.low = 2048, .high = 2048});
  std::atomic<int> right = 0;
  test::run_on_threads(4, [&](int thread) {
    const ScopedOption promoted("keep_promoted", thread % 2 == 1);
    for (int launch = 0; launch < 50; ++launch) right += test::all_are(kernel(x)[0], thread % 2 == 1 ? 1 : 0) ? 1 : 0;
  });
  CHECK(right == 200);
  CHECK(kernel.compile_count() == 2);
}

// This drives a recording without a `Profiler`, whose roofline would take long to measure under ThreadSanitizer.
TEST_CASE("a recording opens and closes while threads launch, and holds whole launches only", "[profile][threads]") {
  const Kernel add_one = test::add_one();
  const Array x = Array::zeros({test::many});
  std::atomic<int> launches = 0;
  std::atomic<bool> done = false;
  const auto keep_launching = [&] {
    const ScopedOption cores("cores", 2);
    for (Stream stream; !done; ++launches) {
      add_one.launch(stream, x);
      add_one(x);
      stream.synchronize();
    }
  };
  std::thread first(keep_launching), second(keep_launching);

  for (int round = 0; round < 10; ++round) {
    detail::Recording recording(1000);
    recording.open();
    test::eventually([&, before = launches.load()] { return launches >= before + 4; });
    detail::Recording::close();
    std::int64_t recorded = 0, steps = 0;
    for (const detail::ThreadLog& thread : recording.threads()) {
      for (const detail::KernelLog& kernel : thread.kernels) {
        recorded += kernel.launches.calls;
        for (const detail::CoreLog& core : kernel.cores) steps += core.totals.at(0).calls;
      }
    }
    CHECK(recorded >= 4);
    CHECK(steps == recorded);
  }
  done = true;
  first.join();
  second.join();
}

TEST_CASE("cores and streams use no CPU between launches", "[idle]") {
  const ScopedOption cores("cores", 3);
  Stream stream;
  test::add_one().launch(stream, Array::zeros({test::many}));
  stream.synchronize();
  CHECK(test::eventually([] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return std::clock() - before < CLOCKS_PER_SEC / 500;
  }));
}

#ifdef __x86_64__
TEST_CASE("the caller's flush-to-zero changes no result, and is left as it was", "[flags]") {
  const Kernel halve = jit("halve", [](Tensor x) { return x * 0.5; });
  const Array x = Array::random({1 << 20}, f32, {.low = 0x1p-126, .high = 0x1p-126});
  const ScopedOption cores("cores", GENERATE(1, 2));
  const unsigned usual = _mm_getcsr(), flushing = (usual & ~0x3fU) | 0x8040U;
  _mm_setcsr(flushing);
  Stream stream;  // Its thread starts with these flags.
  const Array direct = halve(x)[0];
  const unsigned afterwards = _mm_getcsr();
  const Array queued = halve.launch(stream, x)[0];
  stream.synchronize();
  _mm_setcsr(usual);
  CHECK((afterwards & ~0x3fU) == flushing);
  CHECK(test::all_are(direct, 0x1p-127F));
  CHECK(test::all_are(queued, 0x1p-127F));
}
#endif

TEST_CASE("the caller's rounding mode changes no constant that is compiled in", "[flags]") {
  const auto thirds = [](Tensor x) { return x * (full({1}, 1.0) / 3) + 0.1; };
  const Array x = Array::random({100});
  const Array usual = jit("thirds", thirds)(x)[0];
  std::fesetround(FE_DOWNWARD);
  const Array downward = jit("thirds_again", thirds)(x)[0];
  const int afterwards = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(afterwards == FE_DOWNWARD);
  CHECK(test::same_bits(usual, downward));
}

#ifndef TILERY_SANITIZED
TEST_CASE("a forked child launches, and is refused its parent's stream", "[fork]") {
  const ScopedOption cores("cores", 2);
  const Kernel add_one = test::add_one();
  Stream parents;
  REQUIRE(adds_one(add_one));
  CHECK(test::holds_in_child([&] { return adds_one(add_one) && adds_one(test::add_one()); }));
  CHECK(test::holds_in_child([&] {
    try {
      add_one.launch(parents, Array::zeros({1}));
    } catch (const Error& error) {
      return std::string(error.what()).find("parent process") != std::string::npos;
    }
    return false;
  }));
  CHECK(adds_one(add_one));
}

TEST_CASE("a child forked while another thread compiles and launches does not hang", "[fork]") {
  const ScopedOption cores("cores", 2);
  const Kernel square = jit("square", [](Tensor x, Tensor w) { return matmul(x, w) + 1; },
                            {input("x", {Static, 64}), constant("w", {64, 64})});
  const auto run = [&](int rows) {
    return test::all_are(square(Array::zeros({rows, 64}), Array::zeros({64, 64}))[0], 1);
  };
  REQUIRE(run(1));
  std::atomic<bool> done = false;
  std::atomic<int> rows = 1;
  std::thread compiler([&] {
    while (!done) run(++rows % 500 + 1);
  });
  int good_children = 0;
  for (int child = 0; child < 25; ++child) good_children += test::holds_in_child([&] { return run(rows % 500 + 1); });
  done = true;
  compiler.join();
  CHECK(good_children == 25);
}

TEST_CASE("a child forked during its parent's very first launch does not hang", "[fork]") {
  // Only a new process has yet to make the library's tables, pools and micro-kernels.
  const std::string command = detail::message("/proc/{}/exe [first_launch] >/dev/null", getpid());
  for (int process = 0; process < 10; ++process) REQUIRE(std::system(command.c_str()) == 0);
}

TEST_CASE("forks follow each other while a thread makes the first launch", "[.][first_launch]") {
  const Kernel product = jit("product", [](Tensor x, Tensor w) { return matmul(x, w) + 1; },
                             {input("x", {7, 512}), constant("w", {512, 512})});
  const Array x = Array::zeros({7, 512}), w = Array::zeros({512, 512});
  std::atomic<bool> done = false;
  std::thread first([&] { done = test::all_are(product(x, w)[0], 1); });
  std::vector<pid_t> children;
  while (!done && children.size() < 12)
    children.push_back(test::start_child([&] { return test::all_are(product(x, w)[0], 1); }));
  first.join();
  CHECK(std::ranges::all_of(children, test::succeeds));
}

TEST_CASE("under an affinity mask of one CPU, a launch starts no thread", "[limits]") {
  CHECK(test::holds_in_child([] {
    const int cpu = detail::allowed_cpus().back();
    detail::run_this_thread_on({cpu});
    const ScopedOption cores("cores", 0);
    const bool right = adds_one(test::add_one());
    const std::filesystem::directory_iterator threads("/proc/self/task");
    return right && Device().cores() == 1 && std::distance(threads, {}) == 1 && sched_getcpu() == cpu;
  }));
}

TEST_CASE("memory stays flat under changing dynamic shapes", "[memory]") {
  const Kernel centre =
      jit("centre", [](Tensor x) { return x - mean(x, {.dim = 0}); }, {input("x", {Dynamic, Dynamic})});
  const auto launch = [&](int index) { centre(Array::zeros({1 + index % 31, 1 + index % 257})); };
  CHECK(late_growth(100'000, launch) < 1 << 20);
  CHECK(centre.compile_count() == 1);
}

TEST_CASE("memory stays flat under changing static shapes, each of which compiles", "[memory]") {
  // Each variant also leaves what it has made of the constant with that array.
  const Kernel scaled =
      jit("scaled", [](Tensor x, Tensor w) { return sum(x) * sum(w); }, {input("x", {Static}), constant("w", {8})});
  const Array w = Array::zeros({8});
  // The arrays must not grow with the shapes, or the pool that keeps them for reuse would rightly grow too.
  const Array elements = Array::zeros({4'000});
  CHECK(late_growth(4'000, [&](int index) { scaled(Array::view(elements.data<float>(), {1 + index}), w); }) < 1 << 20);
  CHECK(scaled.compile_count() == 4'000);
}

TEST_CASE("with perf_map, generated code is listed under its kernel's name", "[perf]") {
  if (backend_name() == "highway") return;  // It generates none.
  CHECK(test::holds_in_child([] {
    const std::string path = detail::message("/tmp/perf-{}.map", getpid());
    std::filesystem::remove(path);
    const Array x = Array::zeros({33});
    jit("unlisted", [](Tensor x) { return x * 17; })(x);
    const bool was_absent = !std::filesystem::exists(path);
    const ScopedOption listed("perf_map", true);
    jit("listed", [](Tensor x) { return x * 19; })(x);
    std::uintptr_t address = 0, bytes = 0;
    std::string name;
    std::getline(std::ifstream(path) >> std::hex >> address >> bytes, name);
    std::filesystem::remove(path);
    return was_absent && address != 0 && bytes != 0 && name.starts_with(" listed vector: mul");
  }));
}

TEST_CASE("with perf_map, no code gets the address of code that has died", "[perf]") {
  if (backend_name() == "highway") return;
  CHECK(test::holds_in_child([] {
    const std::string path = detail::message("/tmp/perf-{}.map", getpid());
    std::filesystem::remove(path);
    const ScopedOption listed("perf_map", true);
    for (int factor = 23; factor < 31; ++factor) jit("brief", [=](Tensor x) { return x * factor; })(Array::zeros({33}));
    std::set<std::string> addresses;
    std::size_t lines = 0;
    std::ifstream map(path);
    for (std::string line; std::getline(map, line); ++lines) addresses.insert(line.substr(0, line.find(' ')));
    std::filesystem::remove(path);
    return lines >= 8 && addresses.size() == lines;
  }));
}
#endif

#include <atomic>

#include "runtime/profile/recording.hpp"
#include "tests/runtime/device/kernels.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;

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

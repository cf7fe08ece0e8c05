// Ways to see which threads work for a device, and to lend it some.
#pragma once

#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "dsl/error.hpp"
#include "runtime/device/device_core.hpp"
#include "tests/runtime/device/support.hpp"

namespace tilery::test {

/// Runs `task` once on each of `count` cores: no task ends before all have begun.
template <class Task>
void on_each_core(detail::DeviceCore& core, int count, const Task& task) {
  std::atomic<int> arrived = 0;
  core.for_each(count, [&](detail::Core& member, std::int64_t) {
    ++arrived;
    if (!eventually([&] { return arrived == count; })) throw Error("only {} cores came", arrived.load());
    task(static_cast<detail::DeviceCore&>(member));
  });
}

/// Calls `work` on `count` new threads. It serves as a `HostPool` too.
inline void run_on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) threads.emplace_back(work, thread);
  for (std::thread& thread : threads) thread.join();
}

inline bool rounds_up() {
  const volatile float tiny = 1e-20F;
  const volatile float sum = 1 + tiny;
  return sum > 1;
}

struct Thread {
  int id;
  bool sleeps;
};

/// The process's threads whose names start with `prefix`.
inline std::vector<Thread> threads_named(const std::string& prefix) {
  std::vector<Thread> threads;
  for (const auto& folder : std::filesystem::directory_iterator("/proc/self/task")) {
    int id = 0;
    std::string name, state;
    std::ifstream(folder.path() / "stat") >> id >> name >> state;
    if (name.starts_with("(" + prefix)) threads.push_back({id, state == "S"});
  }
  return threads;
}

}  // namespace tilery::test

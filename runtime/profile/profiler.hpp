// The profiler. See docs/profiling.md.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>

namespace tilery {

/// Which steps are recorded. After `skip_first` steps come `repeat` cycles, or with 0 cycles without end. Each has
/// `wait` steps with the profiler off, `warmup` steps whose records are dropped, and `active` steps that are kept.
struct Schedule {
  int wait = 0;
  int warmup = 0;
  int active = std::numeric_limits<int>::max();
  int repeat = 0;
  int skip_first = 0;
};

[[nodiscard]] constexpr Schedule schedule(int wait, int warmup, int active, int repeat = 0, int skip_first = 0) {
  return {wait, warmup, active, repeat, skip_first};
}

struct ProfileOptions {
  Schedule schedule{};               ///< By default every step is active.
  bool print_table = true;           ///< To stdout, when the files are written.
  std::int64_t max_spans = 200'000;  ///< About the most that the timeline keeps. The table counts all the same.
};

/// The totals over the active steps.
struct ProfileSummary {
  std::int64_t launches = 0;
  std::int64_t barriers = 0;  ///< One ends each region that lies in no super kernel, and one each super kernel.
  double launch_ms = 0;
  std::string table{};
};

/// Records the compilations and launches of all threads while it lives, and then writes `trace.json`, `summary.csv`
/// and `profile.html`. A process can have one at a time. Its functions are for one thread at a time.
class Profiler {
 public:
  /// Makes `folder` if need be. Throws at once if the files could not be written there.
  [[nodiscard]] explicit Profiler(const std::string& folder, const ProfileOptions& options = {});

  /// Stops, and logs any error.
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Ends a step of the schedule. The last active step of a cycle waits for the launches that were queued in it.
  void step();

  /// Waits for the recorded launches, and writes the files. If that throws, it may be called again.
  ProfileSummary stop();

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace tilery

#include "bench/support/race.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <thread>

#include "dsl/error.hpp"

namespace tilery::bench {
namespace {

constexpr double turn_seconds = 0.01;

int running_threads() {
  int running = 0;
  std::error_code no_proc;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    running += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return running;
}

/// Thread pools spin for a while after their work, which would take a core from the next contender.
void wait_for_other_threads() {
  for (int tries = 0; tries < 1000 && running_threads() > 1; ++tries) {
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
}

double seconds_per_run(const Contender& contender, std::int64_t runs) {
  const auto repeat = [&] {
    for (std::int64_t run = 0; run < runs; ++run) contender.run();
  };
  return seconds_of(repeat) / static_cast<double>(runs);
}

/// The first runs, which may compile or fault pages in, also tell how long a run takes.
double estimate_seconds(const Contender& contender) {
  wait_for_other_threads();
  contender.run();
  for (std::int64_t runs = 1;; runs *= 4) {
    const double seconds = seconds_per_run(contender, runs);
    if (seconds * static_cast<double>(runs) > turn_seconds / 10) return seconds;
  }
}

/// A turn starts with untimed runs, which wake the contender's threads and bring its data back into the caches.
double take_turn(const Contender& contender, double estimate) {
  const auto runs = static_cast<std::int64_t>(std::ceil(turn_seconds / estimate));
  wait_for_other_threads();
  if (estimate < 3 * turn_seconds) seconds_per_run(contender, (runs + 3) / 4);
  return contender.work / seconds_per_run(contender, runs);
}

}  // namespace

double seconds_of(const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Spread spread_of(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const std::size_t last = samples.size() - 1;
  return {(samples.at(last / 2) + samples.at(last - last / 2)) / 2, samples[last / 4], samples[last - last / 4]};
}

Race::Race(const std::vector<Contender>& contenders, double seconds) {
  std::vector<double> estimates;
  double round_seconds = 0;
  for (const Contender& contender : contenders) {
    lanes_.push_back({contender.name, contender.work, {}});
    estimates.push_back(estimate_seconds(contender));
    round_seconds += std::max(estimates.back(), turn_seconds);
  }
  const double rounds = std::max(seconds * static_cast<double>(lanes_.size()) / round_seconds, 5.0);
  for (std::size_t round = 0; round < static_cast<std::size_t>(rounds); ++round) {
    for (std::size_t turn = 0; turn < lanes_.size(); ++turn) {
      const std::size_t next = round % 2 == 0 ? turn : lanes_.size() - 1 - turn;
      lanes_[next].rates.push_back(take_turn(contenders[next], estimates[next]));
    }
  }
}

bool Race::has(std::string_view name) const {
  return std::any_of(lanes_.begin(), lanes_.end(), [&](const Lane& entry) { return entry.name == name; });
}

std::vector<std::string> Race::names() const {
  std::vector<std::string> all;
  all.reserve(lanes_.size());
  for (const Lane& entry : lanes_) all.push_back(entry.name);
  return all;
}

Spread Race::rate(std::string_view name) const { return spread_of(lane(name).rates); }

double Race::seconds(std::string_view name) const { return lane(name).work / rate(name).median; }

Spread Race::ratio_to(std::string_view name) const {
  std::vector<double> ratios = lanes_.front().rates;
  const std::vector<double>& theirs = lane(name).rates;
  std::transform(ratios.begin(), ratios.end(), theirs.begin(), ratios.begin(), std::divides<>());
  return spread_of(ratios);
}

const Race::Lane& Race::lane(std::string_view name) const {
  for (const Lane& entry : lanes_) {
    if (entry.name == name) return entry;
  }
  throw Error("no contender is named {}", name);
}

}  // namespace tilery::bench

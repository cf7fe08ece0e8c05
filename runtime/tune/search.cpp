#include "runtime/tune/search.hpp"

#include <algorithm>
#include <chrono>
#include <set>

namespace tilery::detail {
namespace {

constexpr double least_gain = 1.02;  // Anything less is as likely to be noise.
constexpr int duel_rounds = 7;
constexpr int final_rounds = 11;

struct Knob {
  std::int64_t StepTiles::*entry;
  std::vector<std::int64_t> values;  ///< The likeliest first, in case the budget is short.
};

std::vector<Knob> knobs_of(const StepGroup& group) {
  if (!group.is_matmul) return {{&StepTiles::task_elements, {1 << 16, 1 << 14, 1 << 18, 1 << 12, 1 << 20}}};
  return {{&StepTiles::k, {512, 128, 384, 256, 1024, 768, 192, 64}},
          {&StepTiles::n, {256, 1024, 128, 512, 384, 768, 64}},
          {&StepTiles::m, {72, 288, 144, 48, 96, 192, 504, 24}}};
}

class Search {
 public:
  Search(FunctionRef<Stopwatch(const TunedTiles&)> compile, const TuneOptions& options)
      : compile_(compile), options_(options), untuned_(compile({})), best_(untuned_) {
    const double before = elapsed();
    outcome_.untuned_seconds = untuned_();
    round_seconds_ = 2 * (elapsed() - before);
  }

  /// Whether any value was better.
  bool turn(const StepGroup& group, const Knob& knob) {
    bool improved = false;
    for (const std::int64_t value : knob.values) {
      TunedTiles tiles = outcome_.tiles;
      for (const int step : group.steps) tiles[step].*knob.entry = value;
      if (has_time()) improved |= try_out(tiles);
    }
    return improved;
  }

  bool try_out(const TunedTiles& tiles) {
    if (!tried_.insert(tiles).second) return false;
    Stopwatch candidate = compile_(tiles);
    double best_seconds = 0;
    const double speedup = duel(best_, candidate, duel_rounds, best_seconds);
    if (outcome_.tiles.empty()) outcome_.untuned_seconds = best_seconds;
    if (speedup >= least_gain) {
      outcome_.tiles = tiles;
      best_ = std::move(candidate);
      speedup_ *= speedup;
    }
    ++outcome_.candidates;
    if (options_.progress) options_.progress({elapsed(), outcome_.candidates, speedup_});
    return speedup >= least_gain;
  }

  SearchOutcome confirm() {
    const double speedup = outcome_.tiles.empty() ? 1 : duel(untuned_, best_, final_rounds, outcome_.untuned_seconds);
    if (speedup < least_gain) outcome_.tiles.clear();
    outcome_.tuned_seconds = outcome_.untuned_seconds / (outcome_.tiles.empty() ? 1 : speedup);
    return outcome_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// Leaves room for a short duel, and for `confirm`.
  [[nodiscard]] bool has_time() const {
    const double reserve = std::min(final_rounds * round_seconds_, options_.seconds / 3);
    return elapsed() + 2 * round_seconds_ + reserve < options_.seconds;
  }

  /// The challenger's median speedup. One that has won none of the first rounds gets no more.
  double duel(const Stopwatch& holder, const Stopwatch& challenger, int rounds, double& holder_seconds) const {
    std::vector<double> times, speedups;
    for (int round = 0; round < rounds && (round == 0 || elapsed() + round_seconds_ < options_.seconds); ++round) {
      if (round == rounds / 3 && std::ranges::max(speedups) < least_gain) break;
      const double ahead = round % 2 == 0 ? challenger() : 0;
      times.push_back(holder());
      speedups.push_back(times.back() / (round % 2 == 0 ? ahead : challenger()));
    }
    holder_seconds = median_of(times);
    return median_of(speedups);
  }

  Clock::time_point start_ = Clock::now();
  FunctionRef<Stopwatch(const TunedTiles&)> compile_;
  const TuneOptions& options_;
  Stopwatch untuned_;
  Stopwatch best_;
  double round_seconds_ = 0;
  double speedup_ = 1;
  std::set<TunedTiles> tried_;
  SearchOutcome outcome_;
};

}  // namespace

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

SearchOutcome search_tiles(const std::vector<StepGroup>& groups, FunctionRef<Stopwatch(const TunedTiles&)> compile,
                           const TuneOptions& options, const TunedTiles& known) {
  Search search(compile, options);
  if (!known.empty()) search.try_out(known);
  for (bool improved = true; improved;) {
    improved = false;
    for (const StepGroup& group : groups) {
      for (const Knob& knob : knobs_of(group)) improved |= search.turn(group, knob);
    }
  }
  return search.confirm();
}

}  // namespace tilery::detail

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::bench {

struct Contender {
  std::string name;
  std::function<void()> run;
  double work = 1;  ///< What one `run` does, in any unit that all contenders share: operations, bytes or calls.
};

/// The median of some samples, and their lower and upper quartiles.
struct Spread {
  double median = 0, low = 0, high = 0;
};

[[nodiscard]] Spread spread_of(std::vector<double> samples);

/// Times contenders in turns, so that a change in the machine's speed meets them all alike.
class Race {
 public:
  /// Takes about `seconds` for each contender, but at least five rounds.
  Race(const std::vector<Contender>& contenders, double seconds);

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> names() const;

  /// Work per second.
  [[nodiscard]] Spread rate(std::string_view name) const;

  /// The time of one `run`.
  [[nodiscard]] double seconds(std::string_view name) const;

  /// The first contender's rate over that of `name`, round by round.
  [[nodiscard]] Spread ratio_to(std::string_view name) const;

 private:
  struct Lane {
    std::string name;
    double work;
    std::vector<double> rates;
  };

  [[nodiscard]] const Lane& lane(std::string_view name) const;

  std::vector<Lane> lanes_;
};

/// The wall time of one call.
[[nodiscard]] double seconds_of(const std::function<void()>& run);

}  // namespace tilery::bench

// Runs the rows of one benchmark program, prints them as they end, and writes them as JSON.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/support/arguments.hpp"
#include "bench/support/race.hpp"

namespace tilery::bench {

/// The first contender's rate should be at least this many times that of `versus`, if that took part.
struct Goal {
  std::string_view versus;
  double at_least;
};

struct Row {
  std::string group, name;
  int cores = 1;
  std::string unit = "call";  ///< Of the contenders' work: "FLOP", "OP", "B" or "call".
  std::vector<Goal> goals{};
  std::string note{};
};

/// A number that is not one race, such as a compile time or a mean over rows.
struct Figure {
  std::string group, name;
  int cores = 1;
  double value = 0;
  std::string unit{};
  std::optional<double> at_least{}, at_most{};
};

/// The CPU and the back end, without which a figure means little.
[[nodiscard]] std::string describe_machine();

class Suite {
 public:
  /// A program's `main`: parses the command line, calls `body`, and writes the JSON. Gives the exit status, which is
  /// not 0 if `body` threw, as it must for a wrong result. A missed goal is only reported.
  static int run(const std::string& name, int argc, char** argv, const std::function<void(Suite&)>& body);

  ~Suite();

  [[nodiscard]] const std::vector<int>& core_counts() const { return arguments_.cores; }
  [[nodiscard]] bool wants(const std::string& group, const std::string& name) const;

  /// An empty `version` says that the peer is absent.
  void add_peer(const std::string& name, const std::string& version, const std::string& install_command);

  /// Races the contenders with the option `cores` set. The first is the one under test. Check their results before.
  Race measure(const Row& row, const std::vector<Contender>& contenders);

  void add_figure(const Figure& figure);

 private:
  struct Results;

  Suite(const std::string& name, Arguments arguments);
  void start_group(const std::string& group);
  void write_json() const;

  Arguments arguments_;
  std::string group_;
  std::unique_ptr<Results> results_;
};

}  // namespace tilery::bench

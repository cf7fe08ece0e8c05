#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tilery::bench {

/// The command line that all benchmark programs share.
struct Arguments {
  std::string json;               ///< A file for the results, or empty.
  std::string filter;             ///< Only rows whose "group/name" holds this text run.
  std::vector<std::string> skip;  ///< But none that holds one of these.
  std::vector<int> cores;         ///< The core counts to measure: by default one and all.
  double seconds = 0.1;           ///< For each contender in a row.
  std::optional<int> exit;        ///< Set after `--help` or a mistake, both of which have been printed.
};

[[nodiscard]] Arguments parse_arguments(const std::string& description, int argc, char** argv);

}  // namespace tilery::bench

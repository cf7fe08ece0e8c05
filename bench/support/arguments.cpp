#include "bench/support/arguments.hpp"

#include <CLI/CLI.hpp>

#include "runtime/device/device.hpp"

namespace tilery::bench {

Arguments parse_arguments(const std::string& description, int argc, char** argv) {
  Arguments arguments;
  arguments.cores = {1};
  if (Device().cores() > 1) arguments.cores.push_back(Device().cores());

  CLI::App app(description);
  app.add_option("--json", arguments.json, "Write the results to this file");
  app.add_option("--filter", arguments.filter, "Run only the rows whose \"group/name\" holds this text");
  app.add_option("--skip", arguments.skip, "Leave out the rows that hold one of these texts");
  app.add_option("--cores", arguments.cores, "The core counts to measure (default: one and all)")
      ->check(CLI::Range(1, Device::max_cores));
  app.add_option("--seconds", arguments.seconds, "The time for each contender in a row")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 3600.0));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    arguments.exit = app.exit(error) == 0 ? 0 : 2;
  }
  return arguments;
}

}  // namespace tilery::bench

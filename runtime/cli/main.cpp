// The command line of `tilery`. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <functional>
#include <new>
#include <span>

#include "dsl/error.hpp"
#include "dsl/version.hpp"
#include "jit/backends/targets.hpp"
#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/options/settings.hpp"

namespace tilery::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tilery " TILERY_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "A CASE is a folder with program.json and data.safetensors.\n"
        "Exit status: 0 on success, 1 if a case fails verification, 2 for bad usage or bad input.");
    add_setting_options(app_);
    add_verify();
    add_run();
    add_bench();
    add_explain();
    add_profile();
    add_tune();
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      throw Error("{}; see tilery --help", error.what());
    }
    if (!chosen_) throw Error("name a command, such as verify or run; see tilery --help");
    return run_with(settings_);
  }

 private:
  /// Adds a subcommand, whose options then fill in the request that this gives.
  template <class Request>
  std::pair<CLI::App&, Request&> add(const std::string& name, const std::string& summary, int (*act)(const Request&)) {
    const auto request = std::make_shared<Request>();
    CLI::App* command = app_.add_subcommand(name, summary);
    command->callback([this, act, request] { chosen_ = [act, request] { return act(*request); }; });
    add_setting_options(*command);
    return {*command, *request};
  }

  void add_setting_options(CLI::App& command) {
    const auto add_one = [&](const std::string& flag, const std::string& value, const std::string& prefix,
                             const std::string& help) {
      command.add_option(flag)
          ->description(help)
          ->type_name(value)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          ->each([this, prefix](const std::string& text) { settings_.push_back(prefix + text); })
          ->group("Settings");
    };
    add_one("--set", "NAME=VALUE", "", "Set an option, such as run_mode=checked; may be repeated");
    add_one("--backend", "NAME", "backend=", "auto, avx512, avx2, highway or interpreter");
    add_one("--cores", "N", "cores=", "How many cores to use; 0 is all");
  }

  static void add_case(CLI::App& command, std::string& path) {
    command.add_option("CASE", path, "A case, or its program file")->type_name("")->required();
  }

  void add_verify() {
    auto [command, request] = add("verify", "Run cases and compare the results with their goldens", verify);
    command.add_option("CASE", request.paths, "Cases, or folders to search for them")->type_name("")->required();
    command.add_flag("--json", request.json, "Print the report as JSON");
    command.add_option("--junit", request.junit, "Also write the report as JUnit XML")->type_name("FILE");
  }

  void add_run() {
    auto [command, request] = add("run", "Run a case and write its outputs", run);
    add_case(command, request.path);
    command.add_option("-o,--output", request.output, "The safetensors file to write")->type_name("FILE")->required();
  }

  void add_bench() {
    auto [command, request] = add("bench", "Time the compilation and the launches of a case", bench);
    add_case(command, request.path);
    command.add_flag("--json", request.json, "Print the times as JSON");
    command.add_option("--seconds", request.seconds, "About how long to measure; 1 by default")->type_name("S");
  }

  void add_explain() {
    auto [command, request] = add("explain", "Print the plan that a case compiles to", explain);
    add_case(command, request.path);
    command.add_flag("--asm", request.machine_code, "Print the generated machine code too");
  }

  void add_profile() {
    auto [command, request] = add("profile", "Show where the time of a case goes", profile);
    add_case(command, request.path);
    command.add_option("-o,--output", request.folder, "The folder for the profile")->type_name("DIR")->required();
    command.add_option("--steps", request.steps, "How many launches to record; 10 by default")->type_name("N");
  }

  void add_tune() {
    auto [command, request] = add("tune", "Search for the fastest tile shapes of a case, and keep them", tune);
    add_case(command, request.path);
    command.add_option("--seconds", request.seconds, "The most time to spend; 5 by default")->type_name("S");
  }

  /// The settings are scoped, so that they win over the options of a case.
  int run_with(std::span<const std::string> settings) const {
    if (settings.empty()) {
      // A back end that cannot run is bad usage, and must not pass for the refusal that a case expects.
      detail::runnable(*detail::current_settings()->target);
      return chosen_();
    }
    const std::size_t equals = settings[0].find('=');
    if (equals == std::string::npos) throw Error("--set takes NAME=VALUE, not {}", detail::in_quotes(settings[0]));
    const ScopedOption option(settings[0].substr(0, equals), settings[0].substr(equals + 1));
    return run_with(settings.subspan(1));
  }

  CLI::App app_{"Runs, checks and times Tilery's program files.", "tilery"};
  std::vector<std::string> settings_;
  std::function<int()> chosen_;
};

}  // namespace
}  // namespace tilery::cli

int main(int argc, char** argv) {
  using namespace tilery::cli;
  try {
    return CommandLine().execute(argc, argv);
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return exit_bad_input;
}

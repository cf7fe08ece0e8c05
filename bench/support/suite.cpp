#include "bench/support/suite.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "dsl/error.hpp"
#include "runtime/io/file.hpp"
#include "runtime/kernel/kernel.hpp"
#include "runtime/options/options.hpp"

namespace tilery::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "unknown";
}

Json to_json(const Spread& spread) { return {{"median", spread.median}, {"low", spread.low}, {"high", spread.high}}; }

const char* verdict(bool met) { return met ? "met" : "MISSED"; }

void print_heading(const std::string& name, int cores) {
  std::printf("  %s, %d %s:", name.c_str(), cores, cores == 1 ? "core" : "cores");
}

/// Prints one contender's line, and gives the same as JSON.
Json report_contender(const Row& row, const Race& race, const std::string& name, bool is_first) {
  Json entry = {{"name", name}, {"seconds", race.seconds(name)}, {"rate", to_json(race.rate(name))}};
  if (row.unit == "call") {
    std::printf("    %-24s %10.3f us", name.c_str(), 1e6 / race.rate(name).median);
  } else {
    std::printf("    %-24s %10.1f G%s/s", name.c_str(), race.rate(name).median / 1e9, row.unit.c_str());
  }
  if (!is_first) {
    const Spread ratio = race.ratio_to(name);
    entry["ratio"] = to_json(ratio);
    std::printf("  %5.2fx (%.2f to %.2f)", ratio.median, ratio.low, ratio.high);
    for (const Goal& goal : row.goals) {
      if (goal.versus != name) continue;
      entry["at_least"] = goal.at_least;
      entry["met"] = ratio.median >= goal.at_least;
      std::printf("  goal %.2fx %s", goal.at_least, verdict(entry["met"]));
    }
  }
  std::printf("\n");
  return entry;
}

}  // namespace

std::string describe_machine() { return detail::message("{}, with the {} back end", cpu_name(), backend_name()); }

struct Suite::Results {
  Json json;
};

int Suite::run(const std::string& name, int argc, char** argv, const std::function<void(Suite&)>& body) {
  try {
    const Arguments arguments = parse_arguments("Tilery's benchmarks: " + name, argc, argv);
    if (arguments.exit) return *arguments.exit;
    Suite suite(name, arguments);
    body(suite);
    suite.write_json();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_%s: %s\n", name.c_str(), error.what());
    return 1;
  }
}

Suite::Suite(const std::string& name, Arguments arguments)
    : arguments_(std::move(arguments)), results_(std::make_unique<Results>()) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  results_->json = {
      {"version", 1},           {"suite", name},         {"cpu", cpu_name()},       {"backend", backend_name()},
      {"peers", Json::array()}, {"rows", Json::array()}, {"figures", Json::array()}};
  std::printf("%s on %s. A ratio is the first line's speed over that line's, with its quartiles.\n", name.c_str(),
              describe_machine().c_str());
}

Suite::~Suite() = default;

bool Suite::wants(const std::string& group, const std::string& name) const {
  const auto holds = [path = group + "/" + name](const std::string& text) { return path.find(text) != path.npos; };
  return holds(arguments_.filter) && std::ranges::none_of(arguments_.skip, holds);
}

void Suite::add_peer(const std::string& name, const std::string& version, const std::string& install_command) {
  const Json known_version = version.empty() ? Json() : Json(version);
  results_->json["peers"].push_back({{"name", name}, {"version", known_version}, {"install", install_command}});
  const std::string state = version.empty() ? "is absent. To install it: " + install_command : version;
  std::printf("%s %s\n", name.c_str(), state.c_str());
}

Race Suite::measure(const Row& row, const std::vector<Contender>& contenders) {
  const ScopedOption cores("cores", row.cores);
  Race race(contenders, arguments_.seconds);
  start_group(row.group);
  print_heading(row.name, row.cores);
  std::printf("%s%s\n", row.note.empty() ? "" : " ", row.note.c_str());
  Json entries = Json::array();
  for (const std::string& name : race.names()) entries.push_back(report_contender(row, race, name, entries.empty()));
  results_->json["rows"].push_back({{"group", row.group},
                                    {"name", row.name},
                                    {"cores", row.cores},
                                    {"unit", row.unit},
                                    {"note", row.note},
                                    {"contenders", entries}});
  return race;
}

void Suite::add_figure(const Figure& figure) {
  Json entry = {{"group", figure.group},
                {"name", figure.name},
                {"cores", figure.cores},
                {"value", figure.value},
                {"unit", figure.unit}};
  start_group(figure.group);
  print_heading(figure.name, figure.cores);
  std::printf(" %.3g %s", figure.value, figure.unit.c_str());
  if (const std::optional<double> goal = figure.at_least ? figure.at_least : figure.at_most) {
    entry[figure.at_least ? "at_least" : "at_most"] = *goal;
    entry["met"] = figure.at_least ? figure.value >= *goal : figure.value <= *goal;
    std::printf("  goal at %s %.3g %s", figure.at_least ? "least" : "most", *goal, verdict(entry["met"]));
  }
  std::printf("\n");
  results_->json["figures"].push_back(entry);
}

void Suite::start_group(const std::string& group) {
  if (std::exchange(group_, group) != group) std::printf("\n%s\n", group.c_str());
}

void Suite::write_json() const {
  if (arguments_.json.empty()) return;
  try {
    detail::write_file_atomically(arguments_.json, {results_->json.dump(1), "\n"});
  } catch (const Error& error) {
    throw Error("{}: {}", arguments_.json, error.what());
  }
}

}  // namespace tilery::bench

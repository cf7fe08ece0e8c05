#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <tilery/tilery.hpp>

#include "runtime/profile/roofline.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

namespace {

using Json = nlohmann::json;
using CsvRow = std::map<std::string, std::string>;

std::vector<CsvRow> read_csv(const TempFolder& folder) {
  const std::string text = folder.read("summary.csv");
  std::vector<std::vector<std::string>> lines = {{""}};
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"' && !(quoted && text[at + 1] == '"')) {
      quoted = !quoted;
    } else if (quoted || (text[at] != ',' && text[at] != '\n')) {
      lines.back().back() += text[text[at] == '"' ? ++at : at];
    } else {
      (text[at] == ',' ? lines.back() : lines.emplace_back()).emplace_back();
    }
  }
  std::vector<CsvRow> rows(lines.size() - 2);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    REQUIRE(lines[row + 1].size() == lines[0].size());
    for (std::size_t column = 0; column < lines[0].size(); ++column)
      rows[row][lines[0][column]] = lines[row + 1][column];
  }
  return rows;
}

/// The spans of each lane, by its name.
std::map<std::string, std::vector<Json>> read_lanes(const TempFolder& folder) {
  const Json trace = Json::parse(folder.read("trace.json"));
  std::map<int, std::string> names;
  std::map<std::string, std::vector<Json>> lanes;
  for (const Json& event : trace.at("traceEvents")) {
    if (event["name"] == "thread_name") lanes[names[event["tid"]] = event["args"]["name"]];
    if (event["ph"] == "X") lanes.at(names.at(event["tid"])).push_back(event);
  }
  return lanes;
}

std::vector<std::string> names_in(const std::vector<Json>& lane, const std::string& category) {
  std::vector<std::string> names;
  for (const Json& event : lane) {
    if (event["cat"] == category) names.push_back(event["name"]);
  }
  return names;
}

/// Perfetto drops a span that overlaps another without lying inside it.
bool spans_nest(const std::vector<Json>& lane) {
  std::vector<double> open;
  for (const Json& event : lane) {
    const double start = event["ts"], stop = start + event["dur"].get<double>(), rounding = 1e-4;
    while (!open.empty() && open.back() <= start + rounding) open.pop_back();
    if (!open.empty() && stop > open.back() + rounding) return false;
    open.push_back(stop);
  }
  return true;
}

Kernel doubling(const std::string& name) {
  return jit(name, [name](const Tensor& x) {
    const Label label(name);
    const SuperKernel scope(name);
    return x * 2;
  });
}

constexpr ProfileOptions silent = {.print_table = false};

}  // namespace

TEST_CASE("the table counts each step's calls, operations and bytes, and the trace has a lane for each core") {
  const Kernel layer = jit("layer", [](Tensor x, Tensor w) { return softmax(matmul(x, w), {.dim = 0}); });
  const Array x = Array::random({96, 64}), w = Array::random({64, 128});
  const ScopedOption cores("cores", 2);
  const TempFolder folder;
  Profiler profiler(folder.path(), silent);
  for (int launch = 0; launch < 3; ++launch) layer(x, w);
  const ProfileSummary summary = profiler.stop();

  CHECK(folder.list() == std::vector<std::string>{"profile.html", "summary.csv", "trace.json"});
  CHECK(summary.launches == 3);
  CHECK_THAT(summary.table, mentions("layer") && mentions("matmul") && mentions("profiler_test.cpp:"));

  const std::vector<CsvRow> rows = read_csv(folder);
  const auto figure = [&](std::size_t row, const char* column) { return std::stod(rows.at(row).at(column)); };
  CHECK(rows.at(0).at("step").empty());
  CHECK_THAT(rows.at(1).at("step"), mentions("matmul"));
  CHECK(figure(1, "calls") == 3);
  const auto near = [](double value) { return Catch::Matchers::WithinRel(value, 0.05); };
  CHECK_THAT(figure(1, "gflop_per_s") * figure(1, "time_ms") * 1e6, near(3.0 * 2 * 96 * 64 * 128));
  CHECK_THAT(figure(1, "gb_per_s") * figure(1, "time_ms") * 1e6, near(3.0 * 4 * (96 * 64 + 64 * 128 + 96 * 128)));
  double steps_ms = 0;
  for (std::size_t row = 1; row < rows.size(); ++row) steps_ms += figure(row, "time_ms");
  CHECK(steps_ms <= figure(0, "time_ms"));
  CHECK(figure(0, "idle_ms") <= 2 * figure(0, "time_ms"));

  const auto lanes = read_lanes(folder);
  CHECK(lanes.size() == 3);
  CHECK(names_in(lanes.at("host"), "compile") == std::vector<std::string>{"compile layer"});
  CHECK(names_in(lanes.at("host"), "launch").size() == 3);
  CHECK(std::ssize(names_in(lanes.at("host"), "region")) == summary.barriers);
  CHECK_FALSE(names_in(lanes.at("core 0"), "tasks").empty());
  for (const char* lane : {"host", "core 0", "core 1"}) CHECK(spans_nest(lanes.at(lane)));
}

TEST_CASE("the schedule picks the steps, also for launches that run later on a stream") {
  const Kernel kernel = doubling("twice");
  const Array x = Array::zeros({8});
  const TempFolder folder;
  Stream stream;
  Profiler profiler(folder.path(), {.schedule = schedule(1, 1, 2, 2, 3), .print_table = false});
  for (int step = 0; step < 16; ++step) {
    detail::enqueue(stream, [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
    for (int launch = 0; launch < step; ++launch) kernel.launch(stream, x);
    profiler.step();
  }
  CHECK(profiler.stop().launches == 5 + 6 + 9 + 10);
  const auto lanes = read_lanes(folder);
  CHECK(names_in(lanes.at("host"), "profiler") == std::vector<std::string>{"step 5", "step 6", "step 9", "step 10"});
  CHECK(names_in(lanes.at("stream 1"), "launch").size() == 30);
}

TEST_CASE("a full timeline says so, and leaves the totals exact") {
  const Kernel kernel = doubling("twice");
  const TempFolder folder;
  Profiler profiler(folder.path(), {.print_table = false, .max_spans = 100});
  for (int launch = 0; launch < 1000; ++launch) kernel(Array::zeros({8}));
  CHECK_THAT(profiler.stop().table, mentions("the timeline is full"));
  CHECK(read_csv(folder).at(1).at("calls") == "1000");
  CHECK(read_lanes(folder).at("host").size() < 200);
}

TEST_CASE("any name stays text in all three files and in the table") {
  const std::string name = GENERATE(as<std::string>(), "=1+1", "a,\"b\"\nc{}", "</script><script>alert(1)</script>",
                                    "@x\x1b[2J <!--", "PROFILE_DATA");
  const TempFolder folder;
  Profiler profiler(folder.path(), silent);
  doubling(name)(Array::zeros({8}));
  const std::string table = profiler.stop().table;

  CHECK(std::count(table.begin(), table.end(), '\n') == 5);
  CHECK(table.find('\x1b') == std::string::npos);
  CHECK(read_csv(folder).at(0).at("kernel") == (name[0] == '=' || name[0] == '@' ? "'" + name : name));
  CHECK(names_in(read_lanes(folder).at("host"), "launch") == std::vector{name});

  const std::string page = folder.read("profile.html"), opening = "type=\"application/json\">";
  const std::size_t start = page.find(opening) + opening.size();
  CHECK(Json::parse(page.substr(start, page.find('<', start) - start))["rows"][0]["kernel"] == name);
  CHECK(page.find("src=") == std::string::npos);
}

TEST_CASE("a name that is not UTF-8 leaves the trace valid") {
  const TempFolder folder;
  {
    const Profiler profiler(folder.path(), silent);
    doubling("a\xff")(Array::zeros({8}));
  }
  CHECK(names_in(read_lanes(folder).at("host"), "launch") == std::vector<std::string>{"a\xef\xbf\xbd"});
}

TEST_CASE("what would lose the profile is refused at the start") {
  const TempFolder folder;
  CHECK_THROWS_WITH(Profiler(folder.write("file", "") + "/below"),
                    mentions("file/below") && mentions("cannot be made"));
  CHECK_THROWS_WITH(Profiler(""), mentions("cannot be made"));
  std::filesystem::create_directories(folder.path("taken/trace.json"));
  CHECK_THROWS_WITH(Profiler(folder.path("taken")), mentions("trace.json cannot be replaced"));
  if (geteuid() != 0) {
    mkdir(folder.path("locked").c_str(), 0500);
    CHECK_THROWS_WITH(Profiler(folder.path("locked")), mentions("locked") && mentions("Permission denied"));
  }
  CHECK_THROWS_WITH(Profiler(folder.path(), {.schedule = schedule(0, 0, 0)}), mentions("active is 0"));
  CHECK_THROWS_WITH(Profiler(folder.path(), {.schedule = schedule(-1, 0, 1)}), mentions("wait is -1"));

  Profiler first(folder.path("made/on/demand"), silent);
  CHECK_THROWS_WITH(Profiler(folder.path()), mentions("one at a time"));
  std::filesystem::remove_all(folder.path("made"));
  CHECK_THROWS_WITH(first.stop(), mentions("trace.json"));
  std::filesystem::create_directories(folder.path("made/on/demand"));
  CHECK_THAT(first.stop().table, mentions("no kernel was launched"));
}

TEST_CASE("a forked child leaves its parent's profile alone") {
  if (test::sanitized) return;
  const Kernel kernel = doubling("twice");
  const TempFolder folder;
  std::optional<Profiler> profiler(std::in_place, folder.path(), silent);
  kernel(Array::zeros({8}));
  CHECK(test::holds_in_child([&] {
    kernel(Array::zeros({8}));
    profiler.reset();
    return folder.list().empty() && Profiler(folder.path("child"), silent).stop().launches == 0;
  }));
  CHECK(profiler->stop().launches == 1);
}

TEST_CASE("work is placed under the roof that bounds it") {
  const detail::Roofline roofline{
      1, 100, 200, {{{"L1", 10, 80}, {"L2", 100, 40}, {"L3", 1000, 20}, {"memory", 1e30, 10}}}};
  const auto place = [&](const detail::Work& work) {
    const detail::RooflineShare placed = place_on_roofline(work, roofline);
    return detail::message("{} {}", placed.share, placed.bound);
  };
  CHECK(place({.operations = 50, .bytes = 1, .seconds = 1}) == "0.5 compute");
  CHECK(place({.operations = 50, .bytes = 1, .seconds = 1, .integer = true}) == "0.25 compute");
  CHECK(place({.operations = 1, .bytes = 10, .seconds = 1, .footprint_bytes = 50}) == "0.25 L2");
  CHECK(place({.operations = 1, .bytes = 10, .seconds = 1, .footprint_bytes = 5000}) == "1 memory");
  CHECK(place({.operations = 1, .bytes = 30, .seconds = 1, .footprint_bytes = 5000}) == "0.75 L2");
}

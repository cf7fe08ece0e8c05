#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <tilery/tilery.hpp>

#include "jit/support/caches.hpp"
#include "runtime/profile/report.hpp"
#include "runtime/profile/reuse.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"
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

detail::Report report_on(const std::function<void()>& launches) {
  detail::Recording recording(0);
  recording.open();
  launches();
  detail::Recording::close();
  return make_report(recording);
}

/// The work of the first step with `name` in its own.
detail::Work work_of(const detail::Report& report, const std::string& name) {
  const auto row = std::ranges::find_if(report.rows, [&](auto& each) { return each.step.find(name) != name.npos; });
  REQUIRE((row != report.rows.end()));
  return row->work;
}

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
  // The file has three decimals, however small a busy machine makes a rate.
  const auto near = [](double value) { return Catch::Matchers::WithinAbs(value, 0.001 * (1 + value)); };
  const double ns = figure(1, "time_ms") * 1e6;
  CHECK_THAT(figure(1, "gflop_per_s"), near(3.0 * 2 * 96 * 64 * 128 / ns));
  CHECK_THAT(figure(1, "gb_per_s"), near(3.0 * 4 * (96 * 64 + 64 * 128 + 96 * 128) / ns));
  CHECK_THAT(figure(0, "call_us"), near(figure(0, "time_ms") * 1e3 / 3));
  CHECK(figure(1, "call_us") > 0);
  CHECK(figure(1, "call_us") <= figure(0, "call_us"));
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

TEST_CASE("a name that is empty or not UTF-8 leaves the trace valid") {
  const auto [name, shown] = GENERATE(table<std::string, std::string>({{"", ""}, {"a\xff", "a\xef\xbf\xbd"}}));
  const TempFolder folder;
  {
    const Profiler profiler(folder.path(), silent);
    jit(name, [](const Tensor& x) { return x * 2; })(Array::zeros({8}));
  }
  CHECK(names_in(read_lanes(folder).at("host"), "launch") == std::vector{shown});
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

TEST_CASE("a step that never ran has no row, and a long name leaves the figures in their columns") {
  const Kernel kernel = jit("branches", [](Tensor x, Int n) {
    const Label label(std::string(40, 'y') + "ééééééééééé");
    cond(
        n > 0, [&] { x = exp(x); }, [&] { x = tanh(x); });
    return x;
  });
  const TempFolder folder;
  Profiler profiler(folder.path(), silent);
  kernel(Array::zeros({8}), 1);
  const std::string table = profiler.stop().table;
  CHECK_THAT(folder.read("summary.csv"), mentions("exp") && !mentions("tanh"));
  CHECK_THAT(table, mentions("\nkernel or step" + std::string(48 - 14, ' ') + "  calls") && mentions("yé...      1  "));
}

TEST_CASE("gathers and scatters count the elements that they pick, and not the whole table") {
  const Array table = Array::zeros({1000, 16}), rows = numbers({7, 900, 3}, i32), source = Array::zeros({3, 16});
  const Array places = Array::zeros({3, 16}, i32);
  const auto bytes = [&](const std::string& op, const Array& index, Tensor (*apply)(Tensor, Tensor, Tensor)) {
    return work_of(report_on([&] { jit("k", apply)(table, index, source); }), "routine: " + op).bytes;
  };
  constexpr double picked = 3 * 16 * 4, row_index = 3 * 4;
  CHECK(bytes("index_select", rows, [](Tensor x, Tensor i, Tensor) { return index_select(x, 0, i); }) ==
        row_index + 2 * picked);
  CHECK(bytes("gather", places, [](Tensor x, Tensor i, Tensor) { return gather(x, 0, i); }) == 3 * picked);
  CHECK(bytes("scatter", places, [](Tensor x, Tensor i, Tensor s) { return scatter(x, 0, i, s); }) == 3 * picked);
  CHECK(bytes("index_copy", rows, [](Tensor x, Tensor i, Tensor s) { return index_copy(x, 0, i, s); }) ==
        row_index + 2 * picked);
  CHECK(bytes("index_add", rows, [](Tensor x, Tensor i, Tensor s) { return index_add(x, 0, i, s); }) ==
        row_index + 3 * picked);
}

TEST_CASE("a product is held against the peak of the multiply that explain names") {
  const ScopedOption backend("backend", GENERATE(from_range(compiling_backends())));
  const DType dtype = GENERATE(f32, bf16, i8, u8);
  const Array a = Array::zeros({16, 32}, dtype), b = Array::zeros({32, 16}, is_float(dtype) ? dtype : i8);
  const Kernel kernel = jit("product", [](Tensor x, Tensor w) { return matmul(x, w); });
  const detail::Report report = report_on([&] { kernel(a, b); });
  const std::string peak = work_of(report, "matmul").peak;
  CHECK(peak != detail::float_peak);
  CHECK_THAT(kernel.explain(a, b), mentions("  " + peak + ", registers"));
  CHECK(report.rooflines.begin()->second.peaks.at(peak) > 0);
}

TEST_CASE("a working set is all that was touched since an operand's last use") {
  const auto touch = [](std::uintptr_t address, std::int64_t bytes) { return detail::Touch{0, address, bytes, 0}; };
  const detail::WorkingSets sets = detail::find_working_sets(
      std::vector{touch(1, 1), touch(2, 10), touch(3, 100), touch(2, 10), touch(2, 10), touch(1, 2), touch(4, 1000)});
  CHECK(sets.all == 1112);
  CHECK(sets.before == std::vector<std::int64_t>{1112, 1112, 1112, 110, 10, 112, 1112});
}

TEST_CASE("layers that each fit a cache come from beyond it, if they take turns") {
  const ScopedOption cores("cores", 1);
  const std::int64_t size = detail::cache_sizes().l2 / 16;  // Of floats, so a quarter of the L2.
  const Array layers = Array::zeros({30, size}), out = Array::zeros({1});
  const Kernel kernel =
      jit("layer", [](Tensor all_layers, Int layer, Tensor sum_out) { sum_out(0) = sum(all_layers(layer)); });
  const auto share_within_l2 = [&](int count) {
    const auto launches = [&] {
      for (int launch = 0; launch < 60; ++launch) kernel(layers, launch % count, out);
    };
    const detail::Work work = work_of(report_on(launches), "sum");
    return work.sources[0] + work.sources[1];
  };
  CHECK(share_within_l2(1) > 0.99);
  CHECK(share_within_l2(30) < 0.01);
}

TEST_CASE("work is placed under the roof that bounds it") {
  const detail::Roofline roofline{1,
                                  {{detail::float_peak, 100e3}, {"pairs", 200e3}},
                                  {{{"L1", 10, 80e3}, {"L2", 100, 40e3}, {"L3", 1000, 20e3}, {"memory", 1e30, 10e3}}}};
  const auto place = [&](detail::Work work, double call_seconds = 1) {
    work.seconds = 1;
    work.call_seconds = call_seconds;
    const detail::RooflineShare placed = place_on_roofline(work, roofline);
    return detail::message("{} {}", placed.share, placed.bound);
  };
  CHECK(place({.operations = 50e3, .bytes = 1e3}) == "0.5 compute");
  CHECK(place({.operations = 50e3, .bytes = 1e3, .peak = "pairs"}) == "0.25 compute");
  CHECK(place({.operations = 1, .bytes = 10e3, .sources = {0, 1, 0, 0}}) == "0.25 L2");
  CHECK(place({.operations = 1, .bytes = 10e3, .sources = {0, 0, 0, 1}}) == "1 memory");
  CHECK(place({.operations = 1, .bytes = 10e3, .sources = {0.5, 0, 0, 0.5}}) == "0.5 memory");
  CHECK(place({.operations = 1, .bytes = 30e3, .sources = {0, 0, 0, 1}}) == "0.75 L2");
  CHECK(place({.bytes = 10e3}) == "0.125 L1");
  CHECK(place({.bytes = 10e3}, 1e-7) == "0.125 overhead");
  CHECK(place({.bytes = 10e3, .calls = 100}) == "0.125 overhead");
  CHECK(place({.bytes = 40e3}, 1e-7) == "0.5 L1");
  CHECK(place({}) == "0 overhead");
}

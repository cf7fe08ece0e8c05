#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "dsl/error.hpp"
#include "dsl/version.hpp"
#include "runtime/io/safetensors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using detail::message;

namespace {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// A folder of cases that pick elements of x = [10, 20, 30] and double them.
class Cases : public TempFolder {
 public:
  void add(const std::string& name, const std::vector<std::int32_t>& index, const std::vector<float>& golden,
           std::string_view more_keys = "") const {
    std::filesystem::create_directories(path(name));
    write(name + "/program.json", message(R"({"version": 1, "name": "pick", {}
        "inputs": [{"name": "x", "dtype": "f32", "shape": [3]}, {"name": "index", "dtype": "i32", "shape": ["n"]}],
        "ops": [{"op": "gather", "args": {"x": "%x", "dim": 0, "index": "%index"}, "out": ["picked"]},
                {"op": "mul", "args": {"a": "%picked", "b": 2}, "out": ["y"]}],
        "outputs": [{"name": "y", "atol": 0.25}]})",
                                          more_keys));
    save_safetensors(path(name + "/data.safetensors"),
                     {{"x", array_of<float>({10, 20, 30})}, {"index", array_of(index)}, {"y", array_of(golden)}});
  }

  [[nodiscard]] Outcome tilery(const std::string& arguments) const {
    const std::string command = message("cd '{}' && '{}/tilery' >out 2>err {}", path(), TILERY_BIN_DIR, arguments);
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), read("out"), read("err")};
  }
};

void check_refused(const Outcome& outcome, const std::string& cause) {
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, mentions(cause));
  CHECK(std::count(outcome.err.begin(), outcome.err.end(), '\n') == 1);
}

}  // namespace

TEST_CASE("verify searches folders, and its status tells a wrong result from bad input", "[cli]") {
  const Cases cases;
  cases.add("all/deep/right", {2, 0}, {60, 20.2F});
  std::filesystem::create_directory_symlink(cases.path("all"), cases.path("all/deep/circle"));
  Outcome outcome = cases.tilery("verify all");
  CHECK(outcome.status == 0);
  CHECK(outcome.out + outcome.err == "1 passed, 0 failed\n");

  cases.add("all/wrong", {2, 0}, {60, 21});
  outcome = cases.tilery("verify all");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out, mentions("FAIL all/wrong\n") && mentions("1 of 2") && mentions("ops[1]"));
  CHECK(outcome.out.ends_with("\n1 passed, 1 failed\n"));

  cases.add("all/bad", {7}, {0});
  outcome = cases.tilery("verify all");
  check_refused(outcome, "tilery: all/bad/program.json: ops[0]: gather: ");
  CHECK(outcome.out.ends_with("\n1 passed, 2 failed\n"));
}

TEST_CASE("verify holds a case to expect_error and expect_ops", "[cli]") {
  const auto [index, keys, finding] = GENERATE(table<int, std::string, std::string>({
      {977, R"("expect_error": ["gather", "977"],)", ""},
      {977, R"("expect_error": ["telltale"],)", R"(the message lacks "telltale")"},
      {0, R"("expect_error": ["gather"],)", "it ran, but must be refused"},
      {0, R"("expect_ops": ["gather", "mul"],)", ""},
      {0, R"("expect_ops": ["gather"],)", "leave the ops [gather, mul], not [gather]"},
  }));
  const Cases cases;
  cases.add("telltale", {index}, {20}, keys);
  const Outcome outcome = cases.tilery("verify telltale");
  CAPTURE(keys, outcome.err);
  CHECK(outcome.status == (finding.empty() ? 0 : 1));
  CHECK_THAT(outcome.out, mentions(finding));
}

TEST_CASE("verify reports as JSON and JUnit XML, in which any name stays text", "[cli]") {
  const Cases cases;
  cases.add("all/<a>&\"\x01\xff", {1}, {0});
  cases.add("all/right", {1}, {40});
  const Outcome outcome = cases.tilery("verify --json --junit report.xml all");
  const auto report = nlohmann::json::parse(outcome.out);
  CHECK(report.at("passed") == 1);
  CHECK(report.at("failed") == 1);
  CHECK(report.at("cases")[0].at("case") == "all/<a>&\"\x01\uFFFD");
  CHECK(report.at("cases")[0].at("mismatches").size() == 1);
  CHECK_THAT(cases.read("report.xml"), mentions(R"(tests="2" failures="1" errors="0")") &&
                                           mentions("name=\"all/&lt;a&gt;&amp;&quot;\\x01\uFFFD\""));
}

TEST_CASE("run writes the outputs, or else nothing", "[cli]") {
  const Cases cases;
  cases.add("good", {2, 0}, {});
  cases.add("bad", {7}, {});
  CHECK(cases.tilery("run good -o y.safetensors").status == 0);
  check_refused(cases.tilery("run bad -o y.safetensors"), "bad/program.json: ops[0]: gather: ");
  check_refused(cases.tilery("run bad -o none.safetensors"), "7");
  check_refused(cases.tilery("run good -o good/data.safetensors"), "part of the case");
  check_refused(cases.tilery("run good -o nowhere/y.safetensors"), "nowhere/y.safetensors: ");
  CHECK(cases.list() == std::vector<std::string>{"bad", "err", "good", "out", "y.safetensors"});
  CHECK(elements_of(load_safetensors(cases.path("y.safetensors")).at("y")) == std::vector<float>{60, 20});

  cases.write("good/data.safetensors", cases.read("good/data.safetensors").substr(0, 20));
  check_refused(cases.tilery("run good -o y.safetensors"), "good/data.safetensors: the file is truncated");
}

TEST_CASE("bench prints its times, and the command line wins over the options of a case", "[cli]") {
  const Cases cases;
  cases.add("case", {1}, {40}, R"("options": {"backend": "interpreter"},)");
  const auto bench = [&](const std::string& arguments) {
    return nlohmann::json::parse(cases.tilery(arguments + " --json --seconds 0").out);
  };
  const nlohmann::json report = bench("bench case --cores 1");
  CHECK(report.at("compile_ms") > 0);
  CHECK(report.at("min_ms") > 0);
  CHECK(report.at("median_ms") >= report.at("min_ms"));
  CHECK(report.at("backend") == "interpreter");
  CHECK(bench("bench --backend highway case").at("backend") == "highway");
  CHECK(bench("--set backend=highway --set cores=1 bench case").at("backend") == "highway");
}

TEST_CASE("explain prints the plan, and on request the machine code", "[cli]") {
  const Cases cases;
  cases.add("case", {1}, {40});
  const Outcome plan = cases.tilery("explain case"), code = cases.tilery("explain case --asm");
  CHECK(plan.status == 0);
  CHECK_THAT(plan.out, mentions("gather") && !mentions("machine code"));
  CHECK(code.out.starts_with(plan.out));
  CHECK_THAT(code.out, mentions("machine code"));
}

TEST_CASE("bad usage gives status 2 and one message", "[cli]") {
  const auto [arguments, cause] = GENERATE(table<std::string, std::string>({
      {"", "name a command"},
      {"fly", "fly"},
      {"verify", "CASE"},
      {"run case", "--output"},
      {"verify missing", "missing: No such file"},
      {"verify empty", "empty: there is no program.json"},
      {"explain empty", "empty/program.json: "},
      {"verify case --backend gpu", "interpreter"},
      {"verify case --cores many", "cores"},
      {"verify case --set fusion=off", "matmul_fusion"},
      {"verify case --set debug_mode", "NAME=VALUE"},
      {"bench case --seconds -1", "--seconds"},
      {"verify case >/dev/full", "standard output"},
  }));
  const Cases cases;
  cases.add("case", {1}, {40});
  std::filesystem::create_directory(cases.path("empty"));
  CAPTURE(arguments);
  check_refused(cases.tilery(arguments), cause);
}

TEST_CASE("the command gives its version and its help", "[cli]") {
  const Cases cases;
  CHECK(cases.tilery("--version").out == "tilery " TILERY_VERSION "\n");
  CHECK_THAT(cases.tilery("--help").out, mentions("verify") && mentions("explain"));
  const Outcome help = cases.tilery("verify --help");
  CHECK(help.status == 0);
  CHECK_THAT(help.out, mentions("--junit") && mentions("--backend"));
}

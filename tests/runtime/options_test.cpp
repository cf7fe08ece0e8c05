#include "runtime/options/options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <thread>

#include "runtime/io/file.hpp"
#include "runtime/options/log.hpp"
#include "runtime/options/option_table.hpp"
#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using namespace tilery::detail;

namespace {

struct ScopedVariable {
  ScopedVariable(const char* variable, const std::string& value) : name(variable) { setenv(name, value.c_str(), 1); }
  ~ScopedVariable() { unsetenv(name); }
  const char* name;
};

}  // namespace

// `set_option` cannot be undone, so only this test calls it, on an option that no other reads.
TEST_CASE("the nearest source of an option wins, from the next use", "[options]") {
  OptionLayer kernel;
  const auto profile = [&] { return current_settings(kernel)->device_profile; };
  CHECK(profile() == "host");
  const TempFolder folder;
  const ScopedVariable config("TILERY_CONFIG", folder.write("config.json", R"({"device_profile": "file"})"));
  CHECK(profile() == "file");
  const ScopedVariable variable("TILERY_DEVICE_PROFILE", "variable");
  CHECK(profile() == "variable");
  set_option("device_profile", "process");
  CHECK(profile() == "process");
  kernel.set("device_profile", std::string("kernel"));
  CHECK(profile() == "kernel");
  CHECK(current_settings()->device_profile == "process");
  {
    const ScopedOption guard("device_profile", "scoped");
    CHECK(profile() == "scoped");
    std::string on_other_thread;
    std::thread([&] { on_other_thread = profile(); }).join();
    CHECK(on_other_thread == "kernel");
  }
  CHECK(profile() == "kernel");
}

TEST_CASE("scoped options nest, and may end in any order", "[options]") {
  std::optional<ScopedOption> outer(std::in_place, "view_fusion_level", 0);
  {
    const ScopedOption inner("view_fusion_level", 1);
    CHECK(current_settings()->view_fusion_level == 1);
    outer.reset();
    CHECK(current_settings()->view_fusion_level == 1);
  }
  CHECK(current_settings()->view_fusion_level == 2);
}

TEST_CASE("a variable counts when it is set, changed, emptied and unset", "[options]") {
  for (const char* off : {"0", "false", "OFF", "no"}) {
    const ScopedVariable variable("TILERY_KEEP_PROMOTED", off);
    CHECK_FALSE(current_settings()->keep_promoted);
    setenv(variable.name, "", 1);
    CHECK(current_settings()->keep_promoted);
    setenv(variable.name, off, 1);
    CHECK_FALSE(current_settings()->keep_promoted);
  }
  CHECK(current_settings()->keep_promoted);
}

TEST_CASE("held settings never change, and equal settings are one object", "[options]") {
  const auto before = current_settings();
  {
    const ScopedOption guard("debug_mode", !before->debug_mode);
    CHECK(current_settings()->debug_mode != before->debug_mode);
  }
  CHECK(current_settings() == before);
}

TEST_CASE("many kernels each keep their own options", "[options]") {
  std::vector<OptionLayer> kernels(200);
  for (int i = 0; i < 200; ++i) kernels[i].set("cores", i);
  for (int i = 0; i < 400; ++i) CHECK(current_settings(kernels[i % 200])->cores == i % 200);
}

TEST_CASE("each option has a field of its own and a row in the manual", "[options]") {
  const std::string manual(FileBytes::read(TILERY_SOURCE_DIR "/docs/options.md").text());
  const auto defaults = list_options({});
  const std::map<std::string, std::string> other_value = {{"auto", "highway"},   {"0", "1"},        {"2", "1"},
                                                          {"native", "checked"}, {"host", "x"},     {"", "x"},
                                                          {"true", "false"},     {"false", "true"}, {"warn", "trace"}};
  for (std::size_t i = 0; i < defaults.size(); ++i) {
    auto expected = defaults;
    expected[i].second = other_value.at(defaults[i].second);
    Settings settings;
    assign_option(settings, expected[i].first, expected[i].second);
    CHECK(list_options(settings) == expected);
    CHECK_THAT(manual, mentions(message("| `{}` |", expected[i].first)));
  }
}

TEST_CASE("a bad name or value lists the valid ones and changes nothing", "[options]") {
  const auto before = current_settings();
  CHECK_THROWS_WITH(set_option("backends", "auto"), mentions("\"backends\"") && mentions("view_fusion_level"));
  CHECK_THROWS_WITH(set_option("backend", "cuda"), mentions("\"cuda\"") && mentions("avx2, highway, interpreter"));
  CHECK_THROWS_WITH(ScopedOption("debug_mode", 2), mentions("true, false"));
  CHECK_THROWS_WITH(OptionLayer().set("view_fusion_level", 3), mentions("0, 1, 2"));
  CHECK_THROWS_WITH(set_option("dump_repro", true), mentions("path"));
  for (const OptionValue& cores : std::vector<OptionValue>{-1, 1LL << 32, true, "2x", "", "1.5"}) {
    CHECK_THROWS_WITH(set_option("cores", cores), mentions("0 to 1024"));
  }
  CHECK(current_settings() == before);
}

TEST_CASE("a bad variable or file is named at each use until it is mended", "[options]") {
  {
    const ScopedVariable variable("TILERY_RUN_MODE", "fast");
    CHECK_THROWS_WITH(current_settings(), mentions("TILERY_RUN_MODE") && mentions("native, checked"));
    CHECK_THROWS_AS(current_settings(), Error);
  }
  const TempFolder folder;
  const auto [text, cause] = GENERATE(table<std::string, std::string>({{R"({"cores": 2.5})", "must be an integer"},
                                                                       {R"({"core": 2})", "unknown option"},
                                                                       {R"({"cores": 1, "cores": 2})", "twice"},
                                                                       {"[]", "must be an object"},
                                                                       {"{\n\"cores\" 2}", "line 2"}}));
  const ScopedVariable config("TILERY_CONFIG", folder.write("bad.json", text));
  CHECK_THROWS_WITH(current_settings(), mentions("bad.json (TILERY_CONFIG)") && mentions(cause));
  folder.write("bad.json", "\xef\xbb\xbf{\r\n\"perf_map\": true\r\n}\r\n");
  CHECK(current_settings()->perf_map);
}

TEST_CASE("the log goes to stderr and follows log_level", "[options][log]") {
  const CapturedStderr log;
  log_at({}, LogLevel::info, "hidden");
  log_at({}, LogLevel::warn, "braces {} stay", "{0}");
  Settings settings;
  settings.log_level = LogLevel::debug;
  log_at(settings, LogLevel::debug, "shown");
  settings.log_level = LogLevel::off;
  log_at(settings, LogLevel::critical, "hidden");
  CHECK_THAT(log.text(),
             mentions("[tilery] [warning] braces {0} stay\n") && mentions("[debug] shown") && !mentions("hidden"));
}

#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <tilery/tilery.hpp>

#include "runtime/kernel/cache_file.hpp"
#include "runtime/tune/search.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using detail::TunedTiles;

namespace {

/// Tiles of 1×1×1 are so slow that any candidate wins, however busy the machine is.
Kernel badly_tiled() {
  return jit("badly_tiled", [](const Tensor& a, const Tensor& b) {
    set_cube_tile_shapes({1, 1}, {1, 1}, {1, 1});
    return matmul(a, b);
  });
}

detail::Settings cache_at(const std::string& path) {
  detail::Settings settings;
  settings.log_level = detail::LogLevel::off;
  settings.tuning_cache = path;
  return settings;
}

}  // namespace

TEST_CASE("the search finds the best value of each entry, and keeps no change that gains nothing") {
  const auto compile = [](TunedTiles tiles) -> detail::Stopwatch {
    const double seconds = 1.0 + (tiles[0].k == 768 ? 0 : 1) + (tiles[3].m == 48 ? 0 : 1);
    return [seconds] { return seconds; };
  };
  int reports = 0;
  const auto outcome = detail::search_tiles({{{0, 3}, true}, {{1}, false}}, compile,
                                            {.seconds = 600, .progress = [&](const TuneProgress&) { ++reports; }});
  CHECK(outcome.tiles == TunedTiles{{0, {.m = 48, .k = 768}}, {3, {.m = 48, .k = 768}}});
  CHECK(outcome.untuned_seconds == 3);
  CHECK(outcome.tuned_seconds == 1);
  CHECK(reports == outcome.candidates);
  CHECK(detail::search_tiles({{{0, 3}, true}}, compile, {.seconds = 1e-9}, outcome.tiles).tiles == outcome.tiles);
}

TEST_CASE("the search drops a winner whose lead does not last, and stops when its budget is spent") {
  const auto lucky_at_first = [](const TunedTiles& tiles) -> detail::Stopwatch {
    return [lucky_runs = tiles.empty() ? 0 : 7]() mutable { return lucky_runs-- > 0 ? 0.5 : 1.0; };
  };
  CHECK(detail::search_tiles({{{0}, false}}, lucky_at_first, {.seconds = 600}).tiles.empty());

  const auto dawdle = [](const TuneProgress&) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  CHECK(detail::search_tiles({{{0}, true}}, lucky_at_first, {.seconds = 0.05, .progress = dawdle}).candidates <= 3);
}

TEST_CASE("tuning leaves the arguments alone, and each trial starts from their values") {
  const Kernel append = jit("append", [](Tensor log, Tensor count) {
    log(count(0).item()) += 1;  // Out of range as soon as one trial sees another's count.
    count(all) += 1;
  });
  const Array log = Array::zeros({1, 5000}), count = Array::zeros({1}, i64);
  CHECK(autotune(append, {log, count}, {.seconds = 0.2}).untuned_ms > 0);
  append(log, count);
  CHECK(elements_of(log) == std::vector<float>(5000, 1));
  CHECK(elements_of<std::int64_t>(count) == std::vector<std::int64_t>{1});
}

TEST_CASE("the winner is used by its kernel, and by a new one that has the cache") {
  const Array ones = Array::random({96, 96}, f32, {.low = 1, .high = 1});
  const TempFolder folder;
  const ScopedOption one_core("cores", 1);
  const std::string untuned = badly_tiled().explain(ones, ones);
  {
    const ScopedOption cache("tuning_cache", folder.path("new/tiles.json"));
    const Kernel kernel = badly_tiled();
    kernel(ones, ones);
    const auto long_enough = [&](double seconds) { return autotune(kernel, {ones, ones}, {.seconds = seconds}); };
    TuneResult result = long_enough(0.3);
    if (result.tiles.empty()) result = long_enough(20);
    CHECK(result.tuned_ms < result.untuned_ms);
    CHECK_THAT(result.tiles, mentions("matmul"));
    CHECK(kernel.explain(ones, ones) != untuned);
    CHECK(badly_tiled().explain(ones, ones) == kernel.explain(ones, ones));
    CHECK(elements_of(kernel(ones, ones)[0]) == std::vector<float>(std::size_t{96} * 96, 96));
  }
  CHECK(badly_tiled().explain(ones, ones) == untuned);
}

TEST_CASE("tuning refuses at the start what it could not finish") {
  const Array x = Array::zeros({8, 8});
  const TempFolder folder;
  const TuneOptions must_not_start = {.progress = [](const TuneProgress&) { FAIL("the search began"); }};
  const auto tune_with = [&](const char* option, const std::string& value) {
    const ScopedOption setting(option, value);
    autotune(badly_tiled(), {x, x}, must_not_start);
  };
  CHECK_THROWS_WITH(autotune(badly_tiled(), {x, x}, {.seconds = 0}), mentions("seconds is 0"));
  CHECK_THROWS_WITH(autotune(badly_tiled(), {x}), mentions("badly_tiled"));
  CHECK_THROWS_WITH(tune_with("backend", "interpreter"), mentions("interpreter"));
  CHECK_THROWS_WITH(tune_with("tuning_cache", folder.write("file", "") + "/below"), mentions("file/below"));

  const std::string newer = R"({"version": 2, "anything": []})";
  CHECK_THROWS_WITH(tune_with("tuning_cache", folder.write("newer.json", newer)), mentions("version 2"));
  CHECK_FALSE(read_tuned_tiles(cache_at(folder.path("newer.json")), {"cpu", "plan"}));
  CHECK(folder.read("newer.json") == newer);
}

TEST_CASE("an entry belongs to one CPU and one plan") {
  const TempFolder folder;
  const detail::Settings settings = cache_at(folder.path("tiles.json"));
  write_tuned_tiles(settings, {"cpu", "plan"}, "name", {{1, {.m = 1}}, {2, {.k = 2}}});
  write_tuned_tiles(settings, {"cpu", "plan"}, "\"\xff", {{3, {4, 5, 6, 7}}});
  CHECK(read_tuned_tiles(settings, {"cpu", "plan"}) == TunedTiles{{3, {4, 5, 6, 7}}});
  CHECK_FALSE(read_tuned_tiles(settings, {"other cpu", "plan"}));
  CHECK_FALSE(read_tuned_tiles(settings, {"cpu", "other plan"}));
}

TEST_CASE("a damaged cache is set aside, beside any earlier one") {
  const std::string damaged = GENERATE(
      as<std::string>(), R"({"version": 1, "cpus": {"cpu)", "[]", R"({"version": 1, "cpus": {"cpu": 3}})",
      R"({"version": 1, "cpus": {"c": {"p": {"tiles": [{"step": 0, "m": -1, "k": 0, "n": 0, "task_elements": 0}]}}}})");
  const TempFolder folder;
  CHECK_FALSE(read_tuned_tiles(cache_at(folder.write("tiles.json", damaged)), {"c", "p"}));
  write_tuned_tiles(cache_at(folder.write("tiles.json", "junk")), {"c", "p"}, "name", {});
  CHECK(folder.read("tiles.json.damaged") == damaged);
  CHECK(folder.read("tiles.json.damaged2") == "junk");
  CHECK(read_tuned_tiles(cache_at(folder.path("tiles.json")), {"c", "p"}) == TunedTiles{});
}

TEST_CASE("processes that write one cache at once lose no entry") {
  const TempFolder folder;
  const detail::Settings settings = cache_at(folder.path("tiles.json"));
  const auto write_every_other = [&](int first) {
    for (int plan = first; plan < 40; plan += 2) write_tuned_tiles(settings, {"cpu", std::to_string(plan)}, "name", {});
  };
  const pid_t child = fork();
  write_every_other(child == 0 ? 0 : 1);
  if (child == 0) std::_Exit(0);
  waitpid(child, nullptr, 0);
  for (int plan = 0; plan < 40; ++plan) CHECK(read_tuned_tiles(settings, {"cpu", std::to_string(plan)}));
}

// The files that each release wrote must keep opening, whole. Each folder of released/ holds those of one release.

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "jit/backends/targets.hpp"
#include "runtime/checked/device_profile.hpp"
#include "runtime/io/file.hpp"
#include "runtime/kernel/cache_file.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using namespace tilery::detail;

namespace {

using Json = nlohmann::json;
using Path = std::filesystem::path;

std::vector<Path> entries_of(const Path& folder) { return {std::filesystem::directory_iterator(folder), {}}; }

Json json_at(const Path& path) { return Json::parse(FileBytes::read(path).text()); }

void check_case(const Path& folder) {
  const Case loaded = load_case(folder);
  REQUIRE(loaded.outputs.size() == json_at(folder / "program.json").at("outputs").size());
  const std::vector<Array> returned = kernel_of(loaded)(loaded.arguments);
  for (const CaseOutput& output : loaded.outputs) {
    const Report report = compare(loaded.result(output, returned), output.golden.value(), output.tolerance);
    INFO(report.text);
    CHECK(report.passed);
  }
}

TunedTiles tiles_of(const Json& entry) {
  TunedTiles tiles;
  for (const Json& step : entry.at("tiles")) {
    tiles[step.at("step")] = {step.at("m"), step.at("k"), step.at("n"), step.at("task_elements")};
  }
  return tiles;
}

/// The entries were tuned for plain AVX2, each on the case beside the cache that has its kernel's name.
void check_entries_apply(const Path& release, const Json& entries) {
  const auto is_plain_avx2 = [](const Target* target) {
    return target->name() == "avx2" && !target->traits.has_dot_instructions;
  };
  if (std::ranges::none_of(available_targets(), is_plain_avx2)) return;
  const TempFolder folder;
  const Json for_this_cpu = {{"version", 1}, {"cpus", {{cpu_description(), entries}}}};
  const ScopedOption backend("backend", "avx2"),
      cache("tuning_cache", folder.write("tuning.json", for_this_cpu.dump()));
  for (const Json& entry : entries) {
    const Case loaded = load_case(release / entry.at("kernel").get<std::string>());
    const std::string plan = kernel_of(loaded).explain(loaded.arguments);
    for (const auto& [step, tiles] : tiles_of(entry)) CHECK_THAT(plan, mentions("tuned to " + to_text(tiles)));
  }
}

void check_tuning_cache_at(const Path& file) {
  // A copy, since a cache that seems damaged is renamed.
  const TempFolder folder;
  Settings settings;
  settings.tuning_cache = folder.write("tuning.json", FileBytes::read(file).text());
  const Json cpus = json_at(file).at("cpus");
  for (const auto& [cpu, entries] : cpus.items()) {
    for (const auto& [plan, entry] : entries.items()) CHECK(read_tuned_tiles(settings, {cpu, plan}) == tiles_of(entry));
    check_entries_apply(file.parent_path(), entries);
  }
}

void check_device_profile_at(const Path& file) {
  const Json written = json_at(file);
  const DeviceProfile profile = *find_device_profile(file);
  REQUIRE(profile.buffers.size() == written.at("buffers").size());
  for (std::size_t i = 0; i < profile.buffers.size(); ++i) {
    CHECK(profile.buffers[i].name == written["buffers"][i].at("name").get<std::string>());
    CHECK(profile.buffers[i].bytes == written["buffers"][i].at("bytes").get<std::int64_t>());
    CHECK(profile.buffers[i].holds.size() == written["buffers"][i].at("holds").size());
  }
  const Json rules = {{"cube_padding", profile.cube_padding},
                      {"cube_padding_int8", profile.cube_padding_int8},
                      {"cube_inner_elements", profile.cube_inner_elements},
                      {"cube_inner_bytes", profile.cube_inner_bytes},
                      {"cube_outer_is_multiple", profile.cube_outer_is_multiple},
                      {"vector_row_bytes", profile.vector_row_bytes}};
  for (const auto& [name, rule] : written.at("rules").items()) CHECK(rules.at(name).dump() == rule.at("value").dump());

  const ScopedOption mode("run_mode", "checked"), limits("device_profile", file.string());
  const auto multiply_in_blocks_of = [](std::int64_t side) {
    jit("product", [side](Tensor x) {
      set_cube_tile_shapes({side, side}, {side, side}, {side, side});
      return matmul(x, x);
    })(counting({2, 2}));
  };
  CHECK_NOTHROW(multiply_in_blocks_of(32));
  CHECK_THROWS_WITH(multiply_in_blocks_of(4096), mentions("does not fit " + written.at("name").get<std::string>()));
}

}  // namespace

TEST_CASE("every file of every release opens whole", "[released]") {
  const Path release = GENERATE(from_range(entries_of(TILERY_SHARED_DIR "/released")));
  for (const Path& path : entries_of(release)) {
    CAPTURE(path);
    if (path.filename() == "tuning.json") {
      check_tuning_cache_at(path);
    } else if (path.filename() == "device_profile.json") {
      check_device_profile_at(path);
    } else {
      for (const std::string& backend : backend_names()) {
        CAPTURE(backend);
        const ScopedOption option("backend", backend);
        check_case(path);
      }
    }
  }
}

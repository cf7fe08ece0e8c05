#include "runtime/kernel/cache_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "jit/support/caches.hpp"
#include "jit/support/lasting.hpp"
#include "jit/support/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/json.hpp"
#include "runtime/options/log.hpp"

namespace tilery::detail {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t cache_version = 1;

/// Keeps other writers out. It lies on a file of its own, because each write puts a new file in the cache's place.
class CacheLock {
 public:
  explicit CacheLock(const std::string& path) {
    std::error_code failure;
    const std::filesystem::path real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), failure);
    if (failure) throw Error("cannot be reached: {}", failure.message());
    std::filesystem::create_directories(real.parent_path(), failure);
    file_ = open((real.string() + ".lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file_ < 0) throw Error("cannot be written: {}", std::generic_category().message(errno));
    while (flock(file_, LOCK_EX) != 0 && errno == EINTR) continue;
  }
  ~CacheLock() {
    flock(file_, LOCK_UN);  // Closing would not do, if a child has been forked in the meantime.
    close(file_);
  }
  CacheLock(const CacheLock&) = delete;
  CacheLock& operator=(const CacheLock&) = delete;

 private:
  int file_ = -1;
};

TunedTiles tiles_from(const Json& entry) {
  TunedTiles tiles;
  for (const Json& step : json_array(json_member(entry, "tiles", "an entry"), "the tiles")) {
    check_json_keys(json_object(step, "a step"), {"step", "m", "k", "n", "task_elements"}, "a step");
    const auto number = [&](const char* key) {
      const std::int64_t value = json_integer(json_member(step, key, "a step"), key);
      if (value < 0 || value > INT32_MAX) throw Error("{} is {}, which is out of range", key, value);
      return value;
    };
    tiles[static_cast<int>(number("step"))] = {number("m"), number("k"), number("n"), number("task_elements")};
  }
  return tiles;
}

Json json_from(const TunedTiles& tiles) {
  Json steps = Json::array();
  for (const auto& [step, its] : tiles) {
    steps.push_back({{"step", step}, {"m", its.m}, {"k", its.k}, {"n", its.n}, {"task_elements", its.task_elements}});
  }
  return steps;
}

struct CacheContents {
  Json cpus = Json::object();
  std::optional<std::string> damage{};
};

/// Throws if the file cannot be read or is of a newer version, neither of which is damage.
CacheContents read_contents(const std::string& path) {
  std::error_code failure;
  const std::filesystem::file_status status = std::filesystem::status(path, failure);
  if (status.type() == std::filesystem::file_type::not_found) return {};
  if (!failure && !std::filesystem::is_regular_file(status)) throw Error("is not a regular file");
  const FileBytes bytes = FileBytes::read(path);
  std::int64_t version = 0;
  try {
    if (bytes.size == 0) return {};  // As mktemp leaves it.
    const Json document = parse_json(bytes.text());
    version = json_integer(json_member(json_object(document, "the file"), "version", "the file"), "the version");
    if (version != cache_version) throw Error("its version is {}", version);
    const Json& cpus = json_object(json_member(document, "cpus", "the file"), "cpus");
    for (const Json& entries : cpus) {
      for (const Json& entry : json_object(entries, "a CPU")) tiles_from(json_object(entry, "an entry"));
    }
    return {cpus};
  } catch (const Error& error) {
    if (version <= cache_version) return {.damage = error.what()};
  }
  throw Error("has version {}, which is newer than this Tilery's {}, so it is left alone", version, cache_version);
}

Json read_or_set_aside(const Settings& settings, const CacheLock& /*held*/) {
  const std::string& path = settings.tuning_cache;
  CacheContents contents = read_contents(path);
  if (contents.damage) {
    std::string aside = path + ".damaged";
    for (int number = 2; access(aside.c_str(), F_OK) == 0; ++number) aside = message("{}.damaged{}", path, number);
    if (rename(path.c_str(), aside.c_str()) != 0) throw Error("is damaged and cannot be moved: {}", *contents.damage);
    log_at(settings, LogLevel::warn, "the tuning cache {} is damaged and was set aside as {}: {}", path, aside,
           *contents.damage);
  }
  return std::move(contents.cpus);
}

void rewrite(const Settings& settings, const Json& changes) {
  naming_errors("the tuning cache " + settings.tuning_cache, [&] {
    const CacheLock lock(settings.tuning_cache);
    Json cpus = read_or_set_aside(settings, lock);
    cpus.merge_patch(changes);
    const Json document = {{"version", cache_version}, {"cpus", cpus}};
    write_file_atomically(settings.tuning_cache, {document.dump(1, ' ', false, Json::error_handler_t::replace), "\n"});
  });
}

std::string cpu_model() {
  std::string model;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* field : {"cpu family\t", "model\t", "model name\t", "CPU implementer\t", "CPU part\t"}) {
      if (line.starts_with(field)) model += line.substr(std::min(line.find(':') + 2, line.size())) + ", ";
    }
  }
  return model;
}

}  // namespace

const std::string& cpu_description() {
  return lasting([] {
    const CacheSizes& caches = cache_sizes();
    return message("{}caches {}/{}/{} KiB", cpu_model(), caches.l1 >> 10, caches.l2 >> 10, caches.l3 >> 10);
  });
}

std::optional<TunedTiles> read_tuned_tiles(const Settings& settings, const TuningKey& key) try {
  CacheContents contents = read_contents(settings.tuning_cache);
  // Read again under the lock, in case another process has put a good file there since.
  if (contents.damage) contents.cpus = read_or_set_aside(settings, CacheLock(settings.tuning_cache));
  if (!contents.cpus[key.cpu].contains(key.plan)) return std::nullopt;
  return tiles_from(contents.cpus[key.cpu][key.plan]);
} catch (const Error& error) {
  log_at(settings, LogLevel::warn, "the tuning cache {} is ignored: {}", settings.tuning_cache, error.what());
  return std::nullopt;
}

void check_tuning_cache(const Settings& settings) { rewrite(settings, Json::object()); }

void write_tuned_tiles(const Settings& settings, const TuningKey& key, const std::string& kernel_name,
                       const TunedTiles& tiles) {
  Json changes;
  changes[key.cpu][key.plan] = {{"kernel", kernel_name}, {"tiles", json_from(tiles)}};
  rewrite(settings, changes);
}

}  // namespace tilery::detail

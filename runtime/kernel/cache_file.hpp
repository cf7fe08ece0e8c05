// The file that keeps the winners of tuning, as docs/tuning.md describes it. Safe between threads and processes.
// A damaged file is renamed, with a warning, and one of a newer version is left as it is.
#pragma once

#include <optional>
#include <string>

#include "jit/step/tuned_tiles.hpp"
#include "runtime/options/settings.hpp"

namespace tilery::detail {

struct TuningKey {
  std::string cpu;
  std::string plan;  ///< A hash of the plan and the back end.
};

/// The model of this CPU and the sizes of its caches.
[[nodiscard]] const std::string& cpu_description();

/// Looks in the file that `settings` name. A file that cannot be used gives a warning, since it only costs speed.
[[nodiscard]] std::optional<TunedTiles> read_tuned_tiles(const Settings& settings, const TuningKey& key);

/// Throws if `write_tuned_tiles` would.
void check_tuning_cache(const Settings& settings);

/// Adds or replaces one entry, and keeps all others. `kernel_name` is for people who read the file.
void write_tuned_tiles(const Settings& settings, const TuningKey& key, const std::string& kernel_name,
                       const TunedTiles& tiles);

}  // namespace tilery::detail

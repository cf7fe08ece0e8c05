#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/step/compile_options.hpp"
#include "runtime/options/options.hpp"

namespace tilery::detail {

enum class RunMode { native, checked };
enum class LogLevel { trace, debug, info, warn, error, critical, off };

/// The value of each option, as docs/options.md describes them. A new field needs a row in option_table.cpp.
struct Settings : CompileOptions {
  Settings();

  std::string backend = "auto";  ///< The word that chose `target`, which perhaps cannot run here.
  int cores = 0;
  RunMode run_mode = RunMode::native;
  std::string device_profile = "host";
  bool debug_mode = false;
  bool check_accuracy = false;
  std::string dump_repro{};
  bool verify_passes = false;
  LogLevel log_level = LogLevel::warn;
  bool perf_map = false;

  bool operator==(const Settings&) const = default;
};

/// The options of one kernel. Safe to use from many threads.
class OptionLayer {
 public:
  /// Throws if the name or the value is not valid.
  void set(std::string_view name, const OptionValue& value);

  /// Changes with each `set`, and differs between layers. It is 0 while nothing is set.
  [[nodiscard]] std::uint64_t stamp() const { return stamp_.load(std::memory_order_acquire); }

  void apply_to(Settings& settings) const;

 private:
  std::vector<std::pair<std::string, OptionValue>> values_;
  std::atomic<std::uint64_t> stamp_ = 0;
};

/// What holds on this thread now, for a kernel with the options `kernel`. Equal settings are one object for as long as
/// anyone holds it, so a held pointer serves as a cache key. Cheap while nothing changes; a `setenv` is a change.
/// Throws if the environment or the configuration file has an invalid value.
[[nodiscard]] std::shared_ptr<const Settings> current_settings(const OptionLayer& kernel = {});

}  // namespace tilery::detail

#include "runtime/options/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "jit/support/fork_safe_mutex.hpp"

namespace tilery::detail {

static_assert(static_cast<int>(LogLevel::trace) == spdlog::level::trace &&
              static_cast<int>(LogLevel::warn) == spdlog::level::warn &&
              static_cast<int>(LogLevel::off) == spdlog::level::off);

void write_log_line(LogLevel level, std::string_view line) {
  const std::lock_guard lock(fork_safe_mutex<spdlog::logger>());
  // Outside spdlog's registry, which belongs to the application, and never destroyed, so that destructors may log.
  static spdlog::logger& logger = *[] {
    auto* made = new spdlog::logger("tilery", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made->set_pattern("[%H:%M:%S.%e] [%n] [%l] %v");
    made->set_level(spdlog::level::trace);
    return made;
  }();
  logger.log(static_cast<spdlog::level::level_enum>(level), spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace tilery::detail

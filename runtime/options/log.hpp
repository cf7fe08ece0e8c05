#pragma once

#include <string_view>

#include "dsl/error.hpp"
#include "runtime/options/settings.hpp"

namespace tilery::detail {

/// Writes one line to stderr, whatever the option `log_level` says.
void write_log_line(LogLevel level, std::string_view line);

/// Logs if `settings` let `level` through. Each `{}` in the pattern takes the next value. A launch passes its own
/// settings, since it may run on another thread than the one whose options it has; others pass `*current_settings()`.
template <class... Values>
void log_at(const Settings& settings, LogLevel level, std::string_view pattern, const Values&... values) {
  if (level >= settings.log_level) write_log_line(level, message(pattern, values...));
}

}  // namespace tilery::detail

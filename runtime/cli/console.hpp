// What the command writes to its terminal.
#pragma once

#include <string>
#include <string_view>

namespace tilery::cli {

/// Writes to stdout. Throws if that fails, as it does on a full disk.
void print(std::string_view text);

/// Writes "tilery: " and `text` to stderr. The further lines of a report are indented, so none passes for a message.
void print_error(std::string_view text);

/// `text` with its control characters escaped, so that names from a file can neither break a line nor steer a terminal.
[[nodiscard]] std::string printable(std::string_view text, std::string_view kept = "");

}  // namespace tilery::cli

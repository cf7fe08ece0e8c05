// Writes JSON as text, for files that people read: members keep their order, and the caller breaks the lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

/// Any bytes as a JSON string. What is not UTF-8 becomes U+FFFD.
[[nodiscard]] std::string json_quote(std::string_view text);

/// `text` after the same replacement.
[[nodiscard]] std::string valid_utf8(std::string_view text);

/// The shortest spelling that reads back as the same float, or one of the strings "inf", "-inf" and "nan".
[[nodiscard]] std::string json_float(double number);

/// A list with each entry on a line of its own. Entries are JSON, and may have several lines.
[[nodiscard]] std::string json_lines(const std::vector<std::string>& entries);

class JsonMembers {
 public:
  /// `value` is JSON.
  JsonMembers& add(std::string_view key, std::string_view value);

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] std::string on_one_line() const;
  [[nodiscard]] std::string on_lines() const;

 private:
  std::vector<std::string> members_;
};

}  // namespace tilery::detail

#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilery::detail {

/// What a small parser has still to read.
struct TextCursor {
  std::string_view rest;
  std::string_view spaces;  ///< The letters that may stand between tokens.

  void skip_spaces() { rest.remove_prefix(std::min(rest.find_first_not_of(spaces), rest.size())); }

  [[nodiscard]] bool is_at_end() {
    skip_spaces();
    return rest.empty();
  }

  /// Passes `token` if it comes next.
  bool take(std::string_view token) {
    skip_spaces();
    if (!rest.starts_with(token)) return false;
    rest.remove_prefix(token.size());
    return true;
  }

  /// Passes a decimal integer, if one comes next and fits.
  std::optional<std::int64_t> take_integer() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, status] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (status != std::errc()) return std::nullopt;
    rest.remove_prefix(end - rest.data());
    return value;
  }
};

}  // namespace tilery::detail

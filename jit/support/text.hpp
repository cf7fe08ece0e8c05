// Small helpers for reading words and wording messages.
#pragma once

#include <new>
#include <string>
#include <string_view>

#include "dsl/error.hpp"

namespace tilery::detail {

/// These two ignore the locale, in which "I" need not be the capital of "i".
[[nodiscard]] std::string ascii_lower(std::string_view text);
[[nodiscard]] std::string ascii_upper(std::string_view text);

/// Text from outside, made fit for a one-line message: in double quotes, cut short, with control characters escaped.
[[nodiscard]] std::string in_quotes(std::string_view text);

template <class Words>
[[nodiscard]] std::string comma_separated(const Words& words) {
  std::string text;
  for (const auto& word : words) text.append(text.empty() ? "" : ", ").append(word);
  return text;
}

/// Runs `action`. An `Error` from it comes out with "`subject`: " in front, and so does a failed allocation.
template <class Action>
auto naming_errors(std::string_view subject, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(error.kind(), {}, "{}: {}", subject, error.what());
  } catch (const std::bad_alloc&) {
    throw Error("{}: out of memory", subject);
  }
}

}  // namespace tilery::detail

#pragma once

#include <concepts>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilery {

/// A place in the user's source. As a default argument, `Location::current()` is the caller's line.
struct Location {
  const char* file = nullptr;
  int line = 0;  ///< 0 where `file` says it all, as for an op of a program file.

  static constexpr Location current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

namespace detail {

inline std::string to_text(std::string_view text) { return std::string(text); }
inline std::string to_text(std::integral auto number) { return std::to_string(number); }

inline std::string to_text(std::floating_point auto number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.9g", static_cast<double>(number));
  return digits;
}

inline std::string to_text(Location where) {
  if (where.file == nullptr) return "";
  return where.line == 0 ? where.file : std::string(where.file) + ":" + std::to_string(where.line);
}

template <class T>
std::string to_text(const std::vector<T>& items) {
  std::string text = "[";
  for (const T& item : items) text += (&item == items.data() ? "" : ", ") + to_text(item);
  return text + "]";
}

/// Puts `values` in place of the first `{}` of `pattern`. Any further `{}` stay.
template <class Texts>
std::string fill_in(std::string_view pattern, const Texts& values) {
  std::string text;
  for (const std::string& value : values) {
    const std::size_t hole = pattern.find("{}");
    if (hole == std::string_view::npos) break;
    text.append(pattern.substr(0, hole)).append(value);
    pattern.remove_prefix(hole + 2);
  }
  return text.append(pattern);
}

/// A small stand-in for `std::format`, which g++ 12 and clang 14 lack. It prints whatever has a `to_text`.
template <class... Values>
std::string message(std::string_view pattern, const Values&... values) {
  return fill_in(pattern, std::initializer_list<std::string>{to_text(values)...});
}

}  // namespace detail

/// The one exception type. Each `{}` in a pattern takes the next value. `what()` is "file:line: cause".
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    general,
    overflow,  ///< An `Int` does not fit 64 bits.
  };

  template <class... Values>
  explicit Error(std::string_view pattern, const Values&... values) : Error(Location{}, pattern, values...) {}

  template <class... Values>
  Error(Location where, std::string_view pattern, const Values&... values)
      : Error(Kind::general, where, pattern, values...) {}

  template <class... Values>
  Error(Kind kind, Location where, std::string_view pattern, const Values&... values)
      : Error(Parts{kind, where, detail::message(pattern, values...)}) {}

  [[nodiscard]] Kind kind() const { return parts_->kind; }
  /// The line at fault. Its `file` lives as long as the error, and is null if the error has no line.
  [[nodiscard]] Location where() const { return parts_->where; }
  [[nodiscard]] const std::string& cause() const { return parts_->cause; }

 private:
  struct Parts {
    Kind kind;
    Location where;
    std::string cause;
    std::string file{};  ///< A copy, since a graph may own the original and die first.
  };

  explicit Error(Parts parts)
      : std::runtime_error(detail::to_text(parts.where) + (parts.where.file != nullptr ? ": " : "") + parts.cause),
        parts_(std::make_shared<Parts>(std::move(parts))) {
    if (parts_->where.file != nullptr) parts_->where.file = parts_->file.assign(parts_->where.file).c_str();
  }

  std::shared_ptr<Parts> parts_;  // Shared, so that copying an error cannot throw.
};

}  // namespace tilery

// Options, by name. From the strongest to the weakest, a value comes from a `ScopedOption`, `Kernel::set_option`,
// `set_option`, the variable TILERY_<NAME>, or the JSON file that TILERY_CONFIG names. See docs/options.md.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

namespace tilery {

/// A bool, an integer or a string. A string may spell the other two, as it does on a command line.
class OptionValue {
 public:
  template <std::integral T>
  OptionValue(T value) : text_(std::to_string(value)) {
    if constexpr (std::same_as<T, bool>) text_ = value ? "true" : "false";
  }

  template <class Text>
  requires std::constructible_from<std::string, const Text&> OptionValue(const Text& text)
      : text_(text), is_string_(true) {}

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_string() const { return is_string_; }

 private:
  std::string text_;
  bool is_string_ = false;
};

/// Sets an option for all threads, from the next call of any kernel. Throws if the name or the value is not valid.
void set_option(std::string_view name, const OptionValue& value);

/// Sets an option for this thread while it lives. It must die on the thread that made it.
class ScopedOption {
 public:
  [[nodiscard]] ScopedOption(std::string_view name, const OptionValue& value);
  ScopedOption(const ScopedOption&) = delete;
  ScopedOption& operator=(const ScopedOption&) = delete;
  ~ScopedOption();
};

}  // namespace tilery

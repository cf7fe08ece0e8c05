// The options' names and spellings, and their two sources outside the program.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/options/settings.hpp"

namespace tilery::detail {

/// Sets the field that `name` stands for. An error lists the valid names or values.
void assign_option(Settings& settings, std::string_view name, const OptionValue& value);

/// Each option's name and its value in `settings`, spelt so that `assign_option` takes it back.
[[nodiscard]] std::vector<std::pair<std::string_view, std::string>> list_options(const Settings& settings);

/// The names of the options that a case may set.
[[nodiscard]] std::vector<std::string_view> case_options();

/// The defaults, then the file that TILERY_CONFIG names, then the variables TILERY_<NAME>. An empty variable is unset.
[[nodiscard]] Settings settings_from_environment();

}  // namespace tilery::detail

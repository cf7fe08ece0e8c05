#include "runtime/options/option_table.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <optional>

#include "dsl/error.hpp"
#include "jit/backends/targets.hpp"
#include "jit/support/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/json.hpp"

namespace tilery::detail {
namespace {

struct OptionRow {
  std::string_view name;
  /// Gives the valid values if `value` is not one of them.
  std::optional<std::string> (*assign)(Settings& settings, const OptionValue& value);
  std::string (*print)(const Settings& settings);
  bool belongs_to_cases = false;
};

/// Marks an option that shapes a run. Running a case must not make it write files.
constexpr OptionRow for_cases(OptionRow row) {
  row.belongs_to_cases = true;
  return row;
}

using Refusal = std::optional<std::string>;

template <auto Field>
constexpr OptionRow flag_option(std::string_view name) {
  return {name,
          [](Settings& settings, const OptionValue& value) -> Refusal {
            const std::string word = ascii_lower(value.text());
            settings.*Field = word == "true" || word == "1" || word == "on" || word == "yes";
            if (settings.*Field || word == "false" || word == "0" || word == "off" || word == "no") return {};
            return "true, false";
          },
          [](const Settings& settings) -> std::string { return settings.*Field ? "true" : "false"; }};
}

template <auto Field, int Highest>
constexpr OptionRow count_option(std::string_view name) {
  return {name,
          [](Settings& settings, const OptionValue& value) -> Refusal {
            const char* end = value.text().data() + value.text().size();
            int& count = settings.*Field;
            const auto parsed = std::from_chars(value.text().data(), end, count);
            if (parsed.ec == std::errc() && parsed.ptr == end && count >= 0 && count <= Highest) return {};
            return Highest == 2 ? "0, 1, 2" : message("0 to {}", Highest);
          },
          [](const Settings& settings) { return std::to_string(settings.*Field); }};
}

template <auto Field>
constexpr OptionRow text_option(std::string_view name) {
  return {name,
          [](Settings& settings, const OptionValue& value) -> Refusal {
            if (!value.is_string()) return "strings, such as a path";
            settings.*Field = value.text();
            return {};
          },
          [](const Settings& settings) { return settings.*Field; }};
}

/// The field is an enum in the order of `Words`.
template <auto Field, const auto& Words>
constexpr OptionRow word_option(std::string_view name) {
  return {name,
          [](Settings& settings, const OptionValue& value) -> Refusal {
            std::string word = ascii_lower(value.text());
            if (word == "warning") word = "warn";  // spdlog's own second spellings.
            if (word == "err") word = "error";
            const auto found = std::find(Words.begin(), Words.end(), word);
            if (found == Words.end()) return comma_separated(Words);
            settings.*Field = static_cast<std::remove_reference_t<decltype(settings.*Field)>>(found - Words.begin());
            return {};
          },
          [](const Settings& settings) { return std::string(Words[static_cast<std::size_t>(settings.*Field)]); }};
}

Refusal assign_backend(Settings& settings, const OptionValue& value) {
  std::vector<std::string_view> words = {"auto"};
  for (const Target* target : all_targets()) words.push_back(target->name());
  settings.backend = ascii_lower(value.text());
  if (std::find(words.begin(), words.end(), settings.backend) == words.end()) return comma_separated(words);
  settings.target = &target_named(settings.backend);
  return {};
}

constexpr std::array run_mode_words = {"native", "checked"};
constexpr std::array log_level_words = {"trace", "debug", "info", "warn", "error", "critical", "off"};

constexpr std::array option_rows = {
    for_cases(OptionRow{"backend", assign_backend, [](const Settings& settings) { return settings.backend; }}),
    for_cases(count_option<&Settings::cores, 1024>("cores")),
    for_cases(word_option<&Settings::run_mode, run_mode_words>("run_mode")),
    for_cases(text_option<&Settings::device_profile>("device_profile")),
    flag_option<&Settings::debug_mode>("debug_mode"),
    flag_option<&Settings::check_accuracy>("check_accuracy"),
    text_option<&Settings::dump_repro>("dump_repro"),
    flag_option<&Settings::verify_passes>("verify_passes"),
    for_cases(flag_option<&Settings::keep_promoted>("keep_promoted")),
    for_cases(flag_option<&Settings::matmul_fusion>("matmul_fusion")),
    for_cases(flag_option<&Settings::post_reduce_fusion>("post_reduce_fusion")),
    for_cases(flag_option<&Settings::horizontal_fusion>("horizontal_fusion")),
    for_cases(flag_option<&Settings::pattern_rewrites>("pattern_rewrites")),
    for_cases(flag_option<&Settings::super_kernels>("super_kernels")),
    for_cases(count_option<&Settings::view_fusion_level, 2>("view_fusion_level")),
    word_option<&Settings::log_level, log_level_words>("log_level"),
    flag_option<&Settings::perf_map>("perf_map"),
    text_option<&Settings::tuning_cache>("tuning_cache"),
};

void apply_config_file(Settings& settings, const std::string& path) {
  const nlohmann::json config = parse_json(FileBytes::read(path).text());
  for (const auto& [name, value] : json_object(config, "the configuration").items()) {
    if (value.is_string()) {
      assign_option(settings, name, value.get<std::string>());
    } else if (value.is_boolean()) {
      assign_option(settings, name, value.get<bool>());
    } else {
      assign_option(settings, name, json_integer(value, in_quotes(name)));
    }
  }
}

const char* nonempty_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace

Settings::Settings() { target = &target_named(backend); }

void assign_option(Settings& settings, std::string_view name, const OptionValue& value) {
  for (const OptionRow& row : option_rows) {
    if (row.name != name) continue;
    if (const Refusal valid = row.assign(settings, value)) {
      throw Error("option {} cannot be {}; the valid values are {}", name, in_quotes(value.text()), *valid);
    }
    return;
  }
  std::vector<std::string_view> names;
  names.reserve(option_rows.size());
  for (const OptionRow& row : option_rows) names.push_back(row.name);
  throw Error("unknown option {}; the options are {}", in_quotes(name), comma_separated(names));
}

std::vector<std::pair<std::string_view, std::string>> list_options(const Settings& settings) {
  std::vector<std::pair<std::string_view, std::string>> options;
  options.reserve(option_rows.size());
  for (const OptionRow& row : option_rows) options.emplace_back(row.name, row.print(settings));
  return options;
}

std::vector<std::string_view> case_options() {
  std::vector<std::string_view> names;
  for (const OptionRow& row : option_rows) {
    if (row.belongs_to_cases) names.push_back(row.name);
  }
  return names;
}

Settings settings_from_environment() {
  Settings settings;
  if (const char* path = nonempty_variable("TILERY_CONFIG")) {
    naming_errors(message("{} (TILERY_CONFIG)", path), [&] { apply_config_file(settings, path); });
  }
  for (const OptionRow& row : option_rows) {
    const std::string variable = "TILERY_" + ascii_upper(row.name);
    if (const char* value = nonempty_variable(variable)) {
      naming_errors(variable, [&] { assign_option(settings, row.name, value); });
    }
  }
  return settings;
}

}  // namespace tilery::detail

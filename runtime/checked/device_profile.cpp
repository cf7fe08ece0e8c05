#include "runtime/checked/device_profile.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "jit/support/lasting.hpp"
#include "jit/support/text.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/json.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view shipped_profiles[] = {
#include "device_profiles.inc"
};

constexpr std::array<std::string_view, 7> part_words = {"inner_a", "inner_b", "inner_sums",   "outer_a",
                                                        "outer_b", "bias",    "vector_blocks"};

std::int64_t positive_figure(const nlohmann::json& value, const std::string& what) {
  const std::int64_t figure = json_integer(value, what);
  if (figure <= 0) throw Error("{} is {}, but must be positive", what, figure);
  return figure;
}

void check_source(const nlohmann::json& object, const std::string& what) {
  if (const nlohmann::json* source = json_optional(object, "source")) {
    static_cast<void>(json_string(*source, "the source of " + what));
  }
}

DeviceBuffer read_buffer(const nlohmann::json& entry) {
  check_json_keys(json_object(entry, "a buffer"), {"name", "bytes", "holds", "source"}, "a buffer");
  const std::string& name = json_string(json_member(entry, "name", "a buffer"), "the name of a buffer");
  const std::string what = "the buffer " + in_quotes(name);
  check_source(entry, what);
  DeviceBuffer buffer{name, positive_figure(json_member(entry, "bytes", what), "the size of " + what), {}};
  for (const nlohmann::json& part : json_array(json_member(entry, "holds", what), "what " + what + " holds")) {
    const std::string& word = json_string(part, "a part that " + what + " holds");
    const auto* found = std::ranges::find(part_words, word);
    if (found == part_words.end()) {
      throw Error("{} cannot hold {}; the parts are {}", what, in_quotes(word), comma_separated(part_words));
    }
    buffer.holds.push_back(static_cast<TilePart>(found - part_words.begin()));
  }
  return buffer;
}

/// A rule is its value, or an object with its value and its source. Null if it is absent.
const nlohmann::json* rule_value(const nlohmann::json& rules, const std::string& name) {
  const nlohmann::json* rule = json_optional(rules, name);
  if (rule == nullptr || !rule->is_object()) return rule;
  check_json_keys(*rule, {"value", "source"}, name);
  check_source(*rule, name);
  return &json_member(*rule, "value", name);
}

void read_rules(const nlohmann::json& rules, DeviceProfile& profile) {
  check_json_keys(json_object(rules, "the rules"),
                  {"cube_padding", "cube_padding_int8", "cube_inner_elements", "cube_inner_bytes",
                   "cube_outer_is_multiple", "vector_row_bytes"},
                  "the rules");
  const auto read = [&](const std::string& name, std::int64_t& field) {
    if (const nlohmann::json* value = rule_value(rules, name)) field = positive_figure(*value, name);
  };
  read("cube_padding", profile.cube_padding);
  profile.cube_padding_int8 = profile.cube_padding;
  read("cube_padding_int8", profile.cube_padding_int8);
  read("cube_inner_elements", profile.cube_inner_elements);
  read("cube_inner_bytes", profile.cube_inner_bytes);
  read("vector_row_bytes", profile.vector_row_bytes);
  if (const nlohmann::json* value = rule_value(rules, "cube_outer_is_multiple")) {
    profile.cube_outer_is_multiple = json_bool(*value, "cube_outer_is_multiple");
  }
}

}  // namespace

DeviceProfile parse_device_profile(std::string_view text) {
  const nlohmann::json file = parse_json(text, {.bytes = 1 << 20, .depth = 16});
  const std::string what = "the profile";
  const std::int64_t version = json_integer(json_member(json_object(file, what), "version", what), "the version");
  if (version != 1) throw Error("the profile has version {}, but this Tilery reads version 1", version);
  check_json_keys(file, {"version", "name", "source", "buffers", "rules"}, what);
  check_source(file, what);
  DeviceProfile profile{.name = json_string(json_member(file, "name", what), "the name")};
  if (const nlohmann::json* buffers = json_optional(file, "buffers")) {
    for (const nlohmann::json& entry : json_array(*buffers, "the buffers"))
      profile.buffers.push_back(read_buffer(entry));
  }
  if (const nlohmann::json* rules = json_optional(file, "rules")) read_rules(*rules, profile);
  return profile;
}

std::shared_ptr<const DeviceProfile> find_device_profile(const std::string& name_or_path) {
  const auto& shipped = lasting([] {
    std::vector<std::shared_ptr<const DeviceProfile>> profiles;
    for (const std::string_view text : shipped_profiles) {
      profiles.push_back(std::make_shared<const DeviceProfile>(parse_device_profile(text)));
    }
    return profiles;
  });
  std::vector<std::string_view> names;
  for (const auto& profile : shipped) {
    if (profile->name == name_or_path) return profile;
    names.push_back(profile->name);
  }
  if (std::error_code failure; !std::filesystem::exists(name_or_path, failure) && !failure) {
    throw Error(
        "option device_profile cannot be {}, as there is no such file; the valid values are {}, or the path of a "
        "profile",
        in_quotes(name_or_path), comma_separated(names));
  }
  return naming_errors("device profile " + name_or_path, [&] {
    return std::make_shared<const DeviceProfile>(parse_device_profile(FileBytes::read(name_or_path).text()));
  });
}

}  // namespace tilery::detail

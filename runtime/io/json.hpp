// Strict JSON reading. nlohmann/json alone keeps the last of two equal keys, reads 2.7 as the integer 2, and wraps -1
// to an unsigned; these refuse. Errors name no file: wrap the whole reading in `naming_errors(path, ...)`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

struct JsonLimits {
  std::size_t bytes = std::size_t{256} << 20;
  std::size_t depth = 256;
  std::size_t values = std::size_t{1} << 24;   ///< Bounds memory, as a value of two bytes in the file takes up to 100.
  std::size_t entries = std::size_t{1} << 20;  ///< Of one list or object.
};

/// Takes UTF-8 with or without a byte order mark, and any line ends. A syntax error gives its line and column. A text
/// beyond the limits is refused before any of it is built.
[[nodiscard]] nlohmann::json parse_json(std::string_view text, const JsonLimits& limits = {});

// Each of these throws unless `value` is of its type. `what` names the value in the message, as in "the shape".
[[nodiscard]] const nlohmann::json& json_object(const nlohmann::json& value, std::string_view what);
[[nodiscard]] const nlohmann::json& json_array(const nlohmann::json& value, std::string_view what);
[[nodiscard]] const std::string& json_string(const nlohmann::json& value, std::string_view what);
[[nodiscard]] bool json_bool(const nlohmann::json& value, std::string_view what);
[[nodiscard]] double json_number(const nlohmann::json& value, std::string_view what);
[[nodiscard]] std::int64_t json_integer(const nlohmann::json& value, std::string_view what);
[[nodiscard]] std::vector<std::int64_t> json_integers(const nlohmann::json& value, std::string_view what);

/// The member `key` of the object `what`. Throws if there is none.
[[nodiscard]] const nlohmann::json& json_member(const nlohmann::json& object, std::string_view key,
                                                std::string_view what);

/// The member `key` of an object, or nothing if it is missing or null.
[[nodiscard]] const nlohmann::json* json_optional(const nlohmann::json& object, std::string_view key);

/// Throws if the object `what` has a key outside `known`, and lists those.
void check_json_keys(const nlohmann::json& object, std::initializer_list<std::string_view> known,
                     std::string_view what);

}  // namespace tilery::detail

#include "runtime/io/json_text.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "jit/support/text.hpp"

namespace tilery::detail {
namespace {

std::string indented_between(char opener, const std::vector<std::string>& entries, char closer) {
  std::string text(1, opener);
  for (const std::string& entry : entries) {
    text += &entry == entries.data() ? "\n  " : ",\n  ";
    for (const char letter : entry) {
      text += letter;
      if (letter == '\n') text += "  ";
    }
  }
  return text + (entries.empty() ? "" : "\n") + closer;
}

}  // namespace

std::string json_quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string valid_utf8(std::string_view text) { return nlohmann::json::parse(json_quote(text)).get<std::string>(); }

std::string json_float(double number) {
  if (std::isnan(number)) return R"("nan")";
  if (std::isinf(number)) return number > 0 ? R"("inf")" : R"("-inf")";
  return nlohmann::json(number).dump();
}

std::string json_lines(const std::vector<std::string>& entries) { return indented_between('[', entries, ']'); }

JsonMembers& JsonMembers::add(std::string_view key, std::string_view value) {
  members_.push_back(json_quote(key).append(": ").append(value));
  return *this;
}

std::string JsonMembers::on_one_line() const { return "{" + comma_separated(members_) + "}"; }
std::string JsonMembers::on_lines() const { return indented_between('{', members_, '}'); }

}  // namespace tilery::detail

#include "settings.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <tilery/tilery.hpp>
#include <utility>

namespace embed {
namespace {

using Json = nlohmann::json;
using tilery::Error;

std::shared_ptr<const Json> read_json(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw Error("{}: cannot open the file", path);
  try {
    return std::make_shared<Json>(Json::parse(file));
  } catch (const std::exception& error) {
    throw Error("{}: {}", path, error.what());
  }
}

}  // namespace

bool is_present(const std::string& path) { return std::filesystem::exists(std::filesystem::symlink_status(path)); }

Settings::Settings(std::string place, Shared object) : place_(std::move(place)), object_(std::move(object)) {
  if (!object_->is_object() && !object_->is_null()) throw Error("{}: it must hold an object", place_);
}

std::vector<Settings> Settings::each_of(const std::string& place, const Shared& list) {
  if (!list->is_array() && !list->is_null()) throw Error("{}: it must hold a list", place);
  std::vector<Settings> all;
  for (const Json& entry : *list) all.push_back({place + "[" + std::to_string(all.size()) + "]", {list, &entry}});
  return all;
}

Settings Settings::read(const std::string& path) { return {path, read_json(path)}; }

Settings Settings::read_if_present(const std::string& path) {
  return is_present(path) ? read(path) : Settings(path, std::make_shared<Json>());
}

std::vector<Settings> Settings::read_list(const std::string& path) { return each_of(path, read_json(path)); }

const Json& Settings::operator[](const std::string& name) const {
  static const Json absent;
  const auto entry = object_->find(name);
  return entry != object_->end() ? *entry : absent;
}

Settings Settings::part(const std::string& name) const { return {place_ + ": " + name, {object_, &(*this)[name]}}; }

std::vector<Settings> Settings::parts(const std::string& name) const {
  return each_of(place_ + ": " + name, {object_, &(*this)[name]});
}

std::optional<bool> Settings::flag(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  if (!(*this)[name].is_boolean()) refuse(name, "must be true or false");
  return (*this)[name].get<bool>();
}

std::optional<double> Settings::number(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  if (!(*this)[name].is_number()) refuse(name, "must be a number");
  return (*this)[name].get<double>();
}

std::string Settings::text(const std::string& name) const {
  if (!(*this)[name].is_string()) refuse(name, "must be a string");
  return (*this)[name].get<std::string>();
}

std::int64_t Settings::integer(const std::string& name, std::int64_t least) const {
  const Json& value = (*this)[name];
  if (!value.is_number_integer() || value.get<std::int64_t>() < least) {
    refuse(name, "must be an integer of at least " + std::to_string(least));
  }
  return value.get<std::int64_t>();
}

std::string Settings::choice(const std::string& name, const std::vector<std::string>& choices) const {
  std::string chosen = has(name) ? text(name) : choices[0];
  if (std::ranges::count(choices, chosen) == 0) refuse(name, "embed has only " + Json(choices).dump());
  return chosen;
}

void Settings::expect(const std::string& name, const Json& value) const {
  if (has(name) && (*this)[name] != value) refuse(name, "embed has only " + value.dump());
}

void Settings::expect_only(const std::vector<std::string>& known) const {
  for (const auto& entry : object_->items()) {
    if (entry.value().empty() || std::ranges::count(known, entry.key()) > 0) continue;
    refuse(entry.key(), "embed does not have this setting");
  }
}

void Settings::refuse(const std::string& name, const std::string& objection) const {
  constexpr std::size_t longest_shown = 200;
  const std::string value = has(name) ? (*this)[name].dump(-1, ' ', /*ensure_ascii=*/true) : "missing";
  throw Error("{}: \"{}\" is {}, but {}", place_, name, value.substr(0, longest_shown), objection);
}

}  // namespace embed

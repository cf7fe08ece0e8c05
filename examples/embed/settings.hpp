#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace embed {

/// Whether anything has this name. A broken link does, as an interrupted download leaves one.
[[nodiscard]] bool is_present(const std::string& path);

/// An object in one of a model's JSON files. Null counts as absent, since `transformers` writes it for a default.
/// Each error names the file and the entry.
class Settings {
 public:
  [[nodiscard]] static Settings read(const std::string& path);
  /// Empty if there is no such file.
  [[nodiscard]] static Settings read_if_present(const std::string& path);
  /// For a file that holds a list of objects.
  [[nodiscard]] static std::vector<Settings> read_list(const std::string& path);

  [[nodiscard]] const nlohmann::json& json() const { return *object_; }
  [[nodiscard]] const nlohmann::json& operator[](const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const { return !(*this)[name].is_null(); }

  /// The object under `name`, or the objects in the list there. Both are empty if it is absent.
  [[nodiscard]] Settings part(const std::string& name) const;
  [[nodiscard]] std::vector<Settings> parts(const std::string& name) const;

  [[nodiscard]] std::optional<bool> flag(const std::string& name) const;
  [[nodiscard]] std::optional<double> number(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t least) const;

  /// One of `choices`, of which the first is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const;

  /// Throws unless the entry is absent or is `value`.
  void expect(const std::string& name, const nlohmann::json& value) const;
  /// Throws if an entry outside `known` holds anything.
  void expect_only(const std::vector<std::string>& known) const;

  /// Throws "FILE: NAME is VALUE, but `objection`".
  [[noreturn]] void refuse(const std::string& name, const std::string& objection) const;

 private:
  using Shared = std::shared_ptr<const nlohmann::json>;
  Settings(std::string place, Shared object);
  static std::vector<Settings> each_of(const std::string& place, const Shared& list);

  std::string place_;
  Shared object_;
};

}  // namespace embed

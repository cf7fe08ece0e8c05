#pragma once

#include <string>
#include <string_view>
#include <vector>

/// A new empty folder, removed with its contents when this dies.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }

  /// Writes the file `name` and gives its path.
  std::string write(const std::string& name, std::string_view bytes) const;
  [[nodiscard]] std::string read(const std::string& name) const;

  /// The names in the folder, sorted.
  [[nodiscard]] std::vector<std::string> list() const;

 private:
  std::string path_;
};

#pragma once

#include <string_view>

namespace tilery::cli {

/// A line on stderr that says what the command is doing, if stderr is a terminal. It is wiped when this dies.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Replaces the line.
  void show(std::string_view text);
  /// Call this before printing anything else.
  void clear();

 private:
  bool is_shown_ = false;
};

}  // namespace tilery::cli

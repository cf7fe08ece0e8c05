#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "tests/support/temp_folder.hpp"

/// Collects what the process writes to stderr while this lives.
class CapturedStderr {
 public:
  CapturedStderr() {
    const int file = open(folder_.write("log", "").c_str(), O_WRONLY);
    dup2(file, STDERR_FILENO);
    close(file);
  }
  CapturedStderr(const CapturedStderr&) = delete;
  CapturedStderr& operator=(const CapturedStderr&) = delete;
  ~CapturedStderr() {
    dup2(terminal_, STDERR_FILENO);
    close(terminal_);
  }

  [[nodiscard]] std::string text() const {
    std::fflush(stderr);
    return folder_.read("log");
  }

 private:
  TempFolder folder_;
  int terminal_ = dup(STDERR_FILENO);
};

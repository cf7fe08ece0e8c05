#pragma once

#include <string>
#include <vector>

#include "runtime/verify/mismatch.hpp"

namespace tilery::cli {

/// What came of verifying one case.
struct Verdict {
  [[nodiscard]] bool passed() const { return error.empty() && failures.empty() && mismatches.empty(); }

  std::string path;
  std::string error{};                  ///< Why the case is bad input, if it is.
  std::vector<std::string> failures{};  ///< The expectations that it misses, other than its goldens.
  std::vector<detail::Mismatch> mismatches{};
  double seconds = 0;
};

/// Loads and runs a case, and holds it to its goldens, `expect_ops` and `expect_error`.
[[nodiscard]] Verdict judge_case(const std::string& path);

}  // namespace tilery::cli

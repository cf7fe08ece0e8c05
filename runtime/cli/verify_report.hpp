// The three forms of the report of `tilery verify`.
#pragma once

#include <span>
#include <string>

#include "runtime/cli/verdict.hpp"

namespace tilery::cli {

/// The lines on a case that did not pass.
[[nodiscard]] std::string failure_text(const Verdict& verdict);
[[nodiscard]] std::string summary_line(std::span<const Verdict> verdicts);

[[nodiscard]] std::string json_report(std::span<const Verdict> verdicts);
[[nodiscard]] std::string junit_report(std::span<const Verdict> verdicts);

}  // namespace tilery::cli

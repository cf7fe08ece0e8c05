#include "runtime/cli/verify_report.hpp"

#include <algorithm>

#include "dsl/error.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/io/json_text.hpp"

namespace tilery::cli {
namespace {

using namespace detail;

std::size_t count_passed(std::span<const Verdict> verdicts) {
  return std::count_if(verdicts.begin(), verdicts.end(), [](const Verdict& verdict) { return verdict.passed(); });
}

std::string findings_of(const Verdict& verdict) {
  std::string text;
  for (const std::string& failure : verdict.failures) text += printable(failure) + "\n";
  for (const Mismatch& mismatch : verdict.mismatches) text += printable(to_text(mismatch), "\n") + "\n";
  return text;
}

std::string json_entry(const Verdict& verdict) {
  std::vector<std::string> failures;
  for (const std::string& failure : verdict.failures) failures.push_back(json_quote(failure));
  JsonMembers entry;
  entry.add("case", json_quote(verdict.path)).add("passed", verdict.passed() ? "true" : "false");
  entry.add("seconds", json_float(verdict.seconds));
  if (!verdict.error.empty()) entry.add("error", json_quote(verdict.error));
  if (!failures.empty()) entry.add("failures", to_text(failures));
  if (!verdict.mismatches.empty()) entry.add("mismatches", to_json(verdict.mismatches));
  return entry.on_one_line();
}

/// XML cannot hold control characters, U+FFFE, U+FFFF or bytes that are not UTF-8, even as references.
std::string xml_text(std::string_view text) {
  std::string allowed = printable(valid_utf8(text), "\n");
  for (const std::string_view banned : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = allowed.find(banned, at)) != std::string::npos;) allowed.replace(at, 3, "\uFFFD");
  }
  std::string escaped;
  for (const char letter : allowed) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

std::string junit_case(const Verdict& verdict) {
  const std::string opening = message(R"(    <testcase classname="tilery.verify" name="{}" time="{}")",
                                      xml_text(verdict.path), std::to_string(verdict.seconds));
  if (verdict.passed()) return opening + "/>\n";
  const std::string tag = verdict.error.empty() ? "failure" : "error";
  const std::string details = xml_text(verdict.error.empty() ? findings_of(verdict) : verdict.error);
  return message("{}>\n      <{} message=\"{}\">{}</{}>\n    </testcase>\n", opening, tag,
                 details.substr(0, details.find('\n')), details, tag);
}

}  // namespace

std::string failure_text(const Verdict& verdict) {
  return "FAIL " + printable(verdict.path) + "\n" + findings_of(verdict);
}

std::string summary_line(std::span<const Verdict> verdicts) {
  return message("{} passed, {} failed\n", count_passed(verdicts), verdicts.size() - count_passed(verdicts));
}

std::string json_report(std::span<const Verdict> verdicts) {
  std::vector<std::string> cases;
  for (const Verdict& verdict : verdicts) cases.push_back(json_entry(verdict));
  JsonMembers report;
  report.add("version", "1").add("passed", to_text(count_passed(verdicts)));
  report.add("failed", to_text(verdicts.size() - count_passed(verdicts))).add("cases", json_lines(cases));
  return report.on_lines() + "\n";
}

std::string junit_report(std::span<const Verdict> verdicts) {
  std::string cases;
  std::size_t errors = 0;
  double seconds = 0;
  for (const Verdict& verdict : verdicts) {
    cases += junit_case(verdict);
    errors += verdict.error.empty() ? 0 : 1;
    seconds += verdict.seconds;
  }
  return message(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="tilery verify" tests="{}" failures="{}" errors="{}" time="{}">
{}  </testsuite>
</testsuites>
)",
                 verdicts.size(), verdicts.size() - count_passed(verdicts) - errors, errors, std::to_string(seconds),
                 cases);
}

}  // namespace tilery::cli

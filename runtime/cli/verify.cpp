#include <algorithm>
#include <filesystem>
#include <set>

#include "jit/support/text.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/progress.hpp"
#include "runtime/cli/verify_report.hpp"
#include "runtime/io/file.hpp"

namespace tilery::cli {
namespace {

namespace fs = std::filesystem;

/// Follows symbolic links, but enters no folder twice.
void search_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<std::string>& cases) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  const std::set<fs::path> entries(fs::directory_iterator(folder), {});
  if (entries.contains(folder / detail::program_file_name)) cases.push_back(folder);
  for (const fs::path& entry : entries) {
    if (std::error_code broken_link; fs::is_directory(entry, broken_link)) search_folder(entry, seen, cases);
  }
}

std::vector<std::string> cases_under(const std::string& path) {
  std::vector<std::string> cases;
  std::set<fs::path> seen;
  try {
    if (fs::exists(path) && !fs::is_directory(path)) return {path};
    search_folder(path, seen, cases);
  } catch (const fs::filesystem_error& error) {
    throw Error("{}: {}", error.path1().empty() ? path : error.path1().string(), error.code().message());
  }
  if (cases.empty()) throw Error("{}: there is no {} in or under this folder", path, detail::program_file_name);
  return cases;
}

}  // namespace

int verify(const VerifyRequest& request) {
  std::vector<std::string> cases;
  for (const std::string& path : request.paths) {
    const std::vector<std::string> found = cases_under(path);
    cases.insert(cases.end(), found.begin(), found.end());
  }
  std::vector<Verdict> verdicts;
  int status = exit_success;
  for (const std::string& path : cases) {
    Progress progress;
    progress.show(detail::message("[{}/{}] {}", verdicts.size() + 1, cases.size(), path));
    const Verdict& verdict = verdicts.emplace_back(judge_case(path));
    if (verdict.passed()) continue;
    progress.clear();
    if (!request.json) print(failure_text(verdict));
    if (!verdict.error.empty()) print_error(verdict.error);
    status = std::max(status, verdict.error.empty() ? exit_mismatch : exit_bad_input);
  }
  print(request.json ? json_report(verdicts) : summary_line(verdicts));
  if (!request.junit.empty()) {
    detail::naming_errors(request.junit,
                          [&] { detail::write_file_atomically(request.junit, {junit_report(verdicts)}); });
  }
  return status;
}

}  // namespace tilery::cli

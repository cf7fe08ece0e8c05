#include "runtime/cli/verdict.hpp"

#include <chrono>

#include "jit/passes/patterns.hpp"
#include "jit/support/text.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::cli {
namespace {

using namespace detail;

void check_refusal(const ProgramFile& file, const std::vector<std::string>& expected, Verdict& verdict) {
  try {
    const Case loaded = load_case(file);
    kernel_of(loaded)(loaded.arguments);
    verdict.failures.push_back(message("it ran, but must be refused with a message that holds {}", expected));
  } catch (const Error& error) {
    // The name of a case often tells its fault, so the path must not count.
    std::string_view cause = error.what();
    const std::string folder = file.path.substr(0, file.path.rfind('/') + 1);
    if (cause.starts_with(folder)) cause.remove_prefix(folder.size());
    for (const std::string& text : expected) {
      if (cause.find(text) != std::string_view::npos) continue;
      verdict.failures.push_back(message("it was refused, but the message lacks {}: {}", in_quotes(text), cause));
    }
  }
}

void check_results(const Case& loaded, Verdict& verdict) {
  const Graph graph = trace_kernel(loaded.source, loaded.arguments);
  const std::vector<KernelArgument> before = with_own_outputs(graph, loaded.arguments);
  const std::vector<Array> returned = kernel_of(loaded)(loaded.arguments);
  if (loaded.outputs.empty()) throw Error("the program has no outputs, so there is nothing to verify");
  for (const CaseOutput& output : loaded.outputs) {
    if (!output.golden) throw Error("output {} has no golden in {}", in_quotes(output.name), data_file_name);
    auto mismatch = find_mismatch(output.name, loaded.result(output, returned), *output.golden, output.tolerance);
    if (!mismatch) continue;
    add_writers(*mismatch, graph, before, output.position);
    verdict.mismatches.push_back(std::move(*mismatch));
  }
  if (!loaded.expected_ops) return;
  if (const std::vector<std::string> remaining = remaining_ops(rewrite_patterns(graph));
      remaining != loaded.expected_ops) {
    verdict.failures.push_back(message("the rewrites leave the ops {}, not {}", remaining, *loaded.expected_ops));
  }
}

}  // namespace

Verdict judge_case(const std::string& path) {
  const auto start = std::chrono::steady_clock::now();
  Verdict verdict{path};
  try {
    const ProgramFile file = ProgramFile::read(path);
    if (const auto expected = file.expected_error()) {
      check_refusal(file, *expected, verdict);
    } else {
      const Case loaded = load_case(file);
      naming_errors(loaded.path, [&] { check_results(loaded, verdict); });
    }
  } catch (const Error& error) {
    verdict.error = error.what();
  }
  verdict.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return verdict;
}

}  // namespace tilery::cli

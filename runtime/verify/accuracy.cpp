#include "runtime/verify/accuracy.hpp"

#include "jit/support/text.hpp"
#include "runtime/options/log.hpp"
#include "runtime/verify/interpreter.hpp"

namespace tilery::detail {
namespace {

/// Nothing if the run fails. That need not be a fault, since a launch may drop unneeded work with its errors.
std::optional<std::vector<Array>> try_interpreting(const Graph& graph, ArgumentSpan args) {
  try {
    return interpret(graph, args);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

AccuracyCheck::AccuracyCheck(const Graph& graph, ArgumentSpan args, const Settings& settings)
    : graph_(graph), args_(args), settings_(settings), oracle_(graph, args, settings) {
  if (oracle_.tightness() == 1) return;
  interpreted_args_ = with_own_outputs(graph, args);
  interpreted_results_ = try_interpreting(graph, interpreted_args_);
}

std::vector<Mismatch> AccuracyCheck::judge(ArgumentSpan after, std::span<const Array> returned,
                                           std::string_view subject) {
  std::vector<Mismatch> mismatches = oracle_.judge(after, returned);
  if (mismatches.empty() && interpreted_results_) warn_if_far({graph_, args_, after, returned}, subject);
  return mismatches;
}

void AccuracyCheck::warn_if_far(const Outcome& outcome, std::string_view subject) {
  const Outcome expected{graph_, args_, interpreted_args_, *interpreted_results_};
  for (std::size_t i = 0; i < outcome.size(); ++i) {
    if (!outcome.is_output(i)) continue;
    const auto mismatch =
        find_mismatch(outcome.title(i), outcome[i], expected[i], oracle_.tolerance_for(i, expected[i]));
    if (!mismatch) continue;
    log_at(settings_, LogLevel::warn,
           "{} is far from the interpreter, though the worst case of rounding could explain it\n{}", subject,
           *mismatch);
  }
}

void verify_passes(const Graph& graph, ArgumentSpan args, const Settings& settings,
                   FunctionRef<void(const PassVisitor&)> run_passes) {
  if (!try_interpreting(graph, with_own_outputs(graph, args))) {
    return log_at(settings, LogLevel::warn, "kernel {} fails on the interpreter, so its passes are not verified",
                  graph.name);
  }
  AccuracyCheck check(graph, args, settings);
  run_passes([&](std::string_view pass, const Graph& result) {
    const std::string subject = message("kernel {} after the pass {}", graph.name, pass);
    const std::vector<KernelArgument> own = with_own_outputs(graph, args);
    const std::vector<Array> returned = naming_errors(subject, [&] { return interpret(result, own); });
    const std::vector<Mismatch> mismatches = check.judge(own, returned, subject);
    if (!mismatches.empty())
      throw Error("kernel {}: the pass {} changes the result\n{}", graph.name, pass, mismatches[0]);
    log_at(settings, LogLevel::info, "{} gives the same result", subject);
  });
}

}  // namespace tilery::detail

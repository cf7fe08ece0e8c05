// The checks behind the options `check_accuracy` and `verify_passes`.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/options/settings.hpp"
#include "runtime/verify/goldens.hpp"
#include "runtime/verify/oracle.hpp"

namespace tilery::detail {

/// What the interpreter says of one launch.
class AccuracyCheck {
 public:
  /// `args` are as before the launch, and must outlive the check, as must the others.
  AccuracyCheck(const Graph& graph, ArgumentSpan args, const Settings& settings);

  /// The outputs that leave the oracle's bounds. Where those are too wide to tell, a result that is far from the
  /// interpreter's own gets a warning that starts with `subject`.
  [[nodiscard]] std::vector<Mismatch> judge(ArgumentSpan after, std::span<const Array> returned,
                                            std::string_view subject);

 private:
  void warn_if_far(const Outcome& outcome, std::string_view subject);

  const Graph& graph_;
  ArgumentSpan args_;
  const Settings& settings_;
  Oracle oracle_;
  std::vector<KernelArgument> interpreted_args_;
  std::optional<std::vector<Array>> interpreted_results_;
};

using PassVisitor = std::function<void(std::string_view pass, const Graph& result)>;

/// Interprets each graph that `run_passes` shows its visitor, and throws at the first whose result is not `graph`'s.
void verify_passes(const Graph& graph, ArgumentSpan args, const Settings& settings,
                   FunctionRef<void(const PassVisitor&)> run_passes);

}  // namespace tilery::detail

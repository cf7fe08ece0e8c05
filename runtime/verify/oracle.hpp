#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/bounds/bounds.hpp"
#include "runtime/verify/mismatch.hpp"

namespace tilery::detail {

struct Settings;

/// Knows, for each element that a launch produces, every value that a correct back end may give. So it needs no
/// tolerance, and a discrete result may differ only where rounding can change the decision.
class Oracle {
 public:
  /// Takes the arguments as they are before the launch, and leaves them so. `graph` must outlive the oracle.
  /// Throws if a check of the graph fails. A division by zero or an index out of range only leaves values unknown.
  Oracle(const Graph& graph, ArgumentSpan args, bool keep_promoted = true);
  /// For a launch under `settings`. Where a pattern is rewritten to one library op, its inner values are not rounded,
  /// and a NaN may become a number, as in a row of attention that is all masked.
  Oracle(const Graph& graph, ArgumentSpan args, const Settings& settings);

  /// The outputs of a finished launch that leave their bounds.
  [[nodiscard]] std::vector<Mismatch> judge(ArgumentSpan args, std::span<const Array> returned) const;

  /// The share of the output elements whose bounds are narrow enough to say something. It is 0 if the path through
  /// the graph depends on an `item()` that rounding can change.
  [[nodiscard]] double tightness() const;

  /// A plain tolerance around `golden`, the interpreter's result for the argument or returned tensor at `position`.
  /// It admits all that the bounds do, up to a limit that keeps it a test where they are wide.
  [[nodiscard]] Tolerance tolerance_for(std::size_t position, const Array& golden) const;

 private:
  const Graph& graph_;
  bool is_rewritten_ = false;
  std::vector<KernelArgument> before_;
  std::vector<std::optional<Bounds>> outputs_;
};

}  // namespace tilery::detail

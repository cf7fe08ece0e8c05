#pragma once

#include <cstdint>

#include "dsl/graph.hpp"
#include "runtime/verify/bounds/interval.hpp"

namespace tilery::detail {

/// How an op on integers behaves over wide intervals.
enum class WholeShape : std::uint8_t {
  erratic,
  divides,   ///< Erratic, and a second operand of 0 is an error.
  monotone,  ///< In each operand, so that its extremes lie at the corners.
  monotone_unless_wrapped,
};

/// The row of an elementwise op: what it makes of one or two numbers, before the result is rounded or wrapped to its
/// dtype. A unary op ignores the second. Truth values are 0 and 1.
struct ScalarRule {
  const OpSignature* op;
  double (*real)(double, double) = nullptr;
  Reals (*real_bound)(const ScalarRule&, Reals, Reals) = nullptr;  ///< One of interval_rules.hpp.
  std::int64_t (*whole)(std::int64_t, std::int64_t) = nullptr;
  WholeShape whole_shape = WholeShape::erratic;
  /// Whether the operands, a scalar too, are first rounded to a half float that they are promoted to.
  bool rounds_operands = op->gives == Gives::verdict;
};

/// Throws if the op has no rule.
[[nodiscard]] ScalarRule scalar_rule(const OpSignature& op);
/// The same with the node's options and dtype in mind.
[[nodiscard]] ScalarRule scalar_rule(const Graph& graph, const Node& node);

/// The slope of `leaky_relu` counts as one.
[[nodiscard]] inline bool has_second_operand(const OpSignature& op) {
  return op.parameters.size() == 2 && op.parameters[1].takes != Takes::word;
}

}  // namespace tilery::detail

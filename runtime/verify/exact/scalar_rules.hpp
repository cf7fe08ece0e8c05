#pragma once

#include <cstdint>

#include "dsl/graph.hpp"

namespace tilery::detail {

using RealRule = double (*)(double, double);
using WholeRule = std::int64_t (*)(std::int64_t, std::int64_t);

/// What an elementwise op makes of one or two numbers, before the result is rounded or wrapped to its dtype. A unary
/// op ignores the second. Truth values are 0 and 1.
struct ScalarRule {
  const OpSignature* op;
  RealRule real = nullptr;
  WholeRule whole = nullptr;
};

/// The rule of a unary or binary op. The slope of `leaky_relu` is its second number.
[[nodiscard]] ScalarRule scalar_rule(const OpSignature& op);
/// The same with the node's options and dtype in mind. For `cast` it is the rounding to a whole number.
[[nodiscard]] ScalarRule scalar_rule(const Graph& graph, const Node& node);

}  // namespace tilery::detail

#include "jit/passes/patterns.hpp"

#include <utility>

#include "dsl/ops/attention.hpp"
#include "dsl/primitives.hpp"
#include "jit/passes/attention_patterns.hpp"
#include "jit/passes/pattern_matcher.hpp"
#include "jit/passes/rope_pattern.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace patterns {
namespace {

/// The label of ops that only rearrange constants for a replacement. They run once, not at each launch.
constexpr const char* preparation_label = "rearranged_constants";

Pattern permuted(const Pattern& x, const std::vector<std::int64_t>& dims) {
  return result_of(permute_op, {{"x", x}, {"dims", equal_to(dims)}});
}

/// Exchanges tokens and heads.
Pattern regrouped(const Pattern& x) {
  const auto transposed = [&](std::int64_t first, std::int64_t second) {
    return result_of(transpose_op, {{"x", x}, {"dim0", equal_to(first)}, {"dim1", equal_to(second)}});
  };
  return either(permuted(x, {0, 2, 1, 3}), either(transposed(1, 2), transposed(2, 1)));
}

/// `reshape(x @ w + b)`.
Pattern projection(const std::string& name) {
  const Pattern x = capture("x"), w = capture("w" + name, a_constant()), b = capture("b" + name, a_constant());
  const Pattern biased = either(commuted(add_op, result_of(matmul_op, {{"a", x}, {"b", w}}), b),
                                result_of(matmul_op, {{"a", x}, {"b", w}, {"bias", b}}));
  return capture(name, result_of(reshape_op, {{"x", biased}}));
}

Pattern spelled_attention() {
  const auto product = [](const Pattern& keys, bool transposes) {
    return result_of(matmul_op, {{"a", regrouped(projection("q"))},
                                 {"b", keys},
                                 {"transpose_b", equal_to(transposes)},
                                 {"alpha", capture("alpha")}});
  };
  const Pattern k = projection("k");
  const Pattern scores =
      capture("scores", either(product(permuted(k, {0, 2, 3, 1}), false), product(regrouped(k), true)));
  const Pattern masked = capture("masked", either(commuted(add_op, scores, capture("mask")), scores));
  const Pattern weights = result_of(softmax_op, {{"x", masked}, {"dim", equal_to(std::int64_t{3})}});
  const Pattern attended = result_of(matmul_op, {{"a", weights}, {"b", regrouped(projection("v"))}});
  return capture("y", result_of(reshape_op, {{"x", capture("attended", regrouped(attended))}}));
}

bool have_same_extent(const Value& a, const Value& b, int dim) { return a.extents[dim].valid == b.extents[dim].valid; }

/// Whether the projection splits the columns of each token into the same heads as that of the queries.
bool splits_into_heads(const Match& match, const std::string& name) {
  const Value x = match.value("x"), w = match.value("w" + name), b = match.value("b" + name), heads = match.value(name);
  const Value wq = match.value("wq");
  return w.dtype == x.dtype && b.dtype == x.dtype && w.rank() == 2 && b.rank() == 1 && heads.rank() == 4 &&
         have_same_extent(w, wq, 1) && b.extents[0].valid == w.extents[1].valid && have_same_extent(heads, x, 0) &&
         have_same_extent(heads, x, 1) && have_same_extent(heads, match.value("q"), 2);
}

bool is_multihead_attention(const Match& match) {
  const Value x = match.value("x"), y = match.value("y"), attended = match.value("attended");
  if (x.rank() != 3 || y.rank() != 3 || !is_float(x.dtype) || y.dtype != x.dtype) return false;
  if (!splits_into_heads(match, "q") || !splits_into_heads(match, "k") || !splits_into_heads(match, "v")) return false;
  if (match.graph().exprs.as_constant(match.value("q").extents[2].valid).value_or(0) < 1) return false;
  if (!is_literal(match.captures.at("alpha"))) return false;

  if (match.has("mask")) {
    if (!std::holds_alternative<ValueId>(match.captures.at("mask"))) return false;
    if (match.value("mask").dtype != x.dtype && match.value("mask").dtype != f32) return false;
  }
  const Value scores = match.value("scores"), masked = match.value("masked");
  for (int dim = 0; dim < 4; ++dim) {
    const bool mask_is_larger = scores.extents[dim].bound == 1 && !have_same_extent(scores, masked, dim);
    if (mask_is_larger) return false;
  }
  // The mask may have given its own names to extents that a check has shown to be those of `x`.
  const auto keeps = [&](int dim) { return have_same_extent(y, x, dim) || have_same_extent(y, attended, dim); };
  return keeps(0) && keeps(1);
}

Tensor stacked(const Match& match, const std::string& prefix, int dim) {
  const Label label(preparation_label);
  const auto part = [&](const char* name) { return unsqueeze(match.tensor(prefix + name), dim); };
  return cat({part("q"), part("k"), part("v")}, {.dim = dim});
}

Tensor call_multihead_matmul(const Match& match) {
  const Tensor w = stacked(match, "w", 1), bias = stacked(match, "b", 0);
  return multihead_matmul(match.tensor("x"), w, bias, match.tensor("q").valid_shape(2),
                          {.bias_qk = match.has("mask") ? std::optional(match.tensor("mask")) : std::nullopt,
                           .alpha = real_value(match.captures.at("alpha"))});
}

}  // namespace
}  // namespace patterns

Graph rewrite_patterns(Graph graph) {
  using namespace patterns;
  const auto& rewrites = lasting([] {
    return std::vector<Rewrite>{{spelled_attention(), is_multihead_attention, call_multihead_matmul},
                                attention_in_primitives(),
                                repeated_heads(),
                                rope_by_pieces()};
  });
  for (const Rewrite& rewrite : rewrites) graph = apply_rewrite(std::move(graph), rewrite);
  return graph;
}

std::vector<std::string> remaining_ops(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.body.nodes) {
    const bool prepares = graph.contexts[node.context].label.ends_with(patterns::preparation_label);
    if (node.op->kind != OpKind::structure && !prepares) names.emplace_back(node.op->name);
  }
  return names;
}

}  // namespace tilery::detail

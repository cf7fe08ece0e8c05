#include "jit/passes/attention_patterns.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/inference.hpp"
#include "dsl/ops/attention.hpp"
#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/lower/destinations.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail::patterns {
namespace {

std::vector<Expr> shape_of(const Match& match, ValueId id) { return valid_extents(match.graph()[id].extents); }

/// The input of `id`, if that has the same elements in the same row-major order.
std::optional<ValueId> before_reshaping(const Match& match, ValueId id) {
  const Node* node = match.producer(id);
  if (node == nullptr) return std::nullopt;
  const bool reshapes = node->is(reshape_op) || node->is(squeeze_op) || node->is(unsqueeze_op) ||
                        (node->is(expand_op) && shape_of(match, node->tensor("x")) == shape_of(match, id));
  return reshapes ? std::optional(node->tensor("x")) : std::nullopt;
}

/// `x`, after any number of ops that `step` matches around their input.
Pattern after_any(Pattern (*step)(const Pattern&), const Pattern& x, int most = 6) {
  if (most == 0) return x;
  return either(step(after_any(step, x, most - 1)), x);
}

/// A reshape, or a cast from float to float.
Pattern respelled(const Pattern& x) {
  return Pattern([x](Match& match, const Argument& argument) {
    const Node* node = match.take(argument);
    if (node == nullptr || !is_float(match.graph()[node->results[0]].dtype)) return false;
    return (node->is(cast_op) || before_reshaping(match, node->results[0])) && x(match, node->arg("x"));
  });
}

/// The same, or a product or quotient with a number. All those numbers make up the capture "scale".
Pattern rescaled(const Pattern& x) {
  const Pattern scaled([x](Match& match, const Argument& argument) {
    const Node* node = match.take(argument);
    if (node == nullptr || !(node->is(mul_op) || node->is(div_op))) return false;
    const bool number_is_first = node->is(mul_op) && is_literal(node->arg("a"));
    const Argument& number = node->arg(number_is_first ? "a" : "b");
    if (!is_literal(number)) return false;
    double& scale = std::get<double>(match.captures.try_emplace("scale", 1.0).first->second);
    scale *= node->is(mul_op) ? real_value(number) : 1 / real_value(number);
    return x(match, node->arg(number_is_first ? "b" : "a"));
  });
  return either(respelled(x), scaled);
}

Pattern softmax_between_products() {
  const Pattern product = result_of(matmul_op, {{"a", capture("q")},
                                                {"b", capture("k")},
                                                {"transpose_b", capture("transposes")},
                                                {"alpha", capture("alpha")},
                                                {"out_dtype", anything()}});
  const Pattern scores = capture("scores", after_any(rescaled, capture("product", product)));
  const Pattern hidden = equal_to(-HUGE_VAL);
  const Pattern picked = either(result_of(where_op, {{"cond", capture("mask")}, {"a", scores}, {"b", hidden}}),
                                result_of(where_op, {{"cond", capture("hides")}, {"a", hidden}, {"b", scores}}));
  const Pattern masked = either(either(commuted(add_op, scores, capture("mask")), picked), scores);
  const Pattern weights =
      result_of(softmax_op, {{"x", after_any(respelled, capture("masked", masked))}, {"dim", capture("dim")}});
  return capture("y", result_of(matmul_op, {{"a", capture("left", after_any(respelled, capture("weights", weights)))},
                                            {"b", capture("v")}}));
}

double scale_of(const Match& match) {
  return real_value(match.captures.at("alpha")) * (match.has("scale") ? real_value(match.captures.at("scale")) : 1);
}

/// A tile kernel costs more than it saves on a few scores for each head.
bool is_worth_tiling(const Value& scores) {
  constexpr std::int64_t least = 32;
  const std::int64_t queries = scores.extents.end()[-2].bound, keys = scores.extents.back().bound;
  return queries == no_bound || keys == no_bound || std::max(queries, keys) >= least;
}

/// Whether both are stacks of matrices of one shape.
bool end_alike(const Value& a, const Value& b) {
  const auto are_equal = [](Extent x, Extent y) { return x.valid == y.valid; };
  return a.rank() >= 2 && b.rank() >= 2 &&
         std::equal(a.extents.end() - 2, a.extents.end(), b.extents.end() - 2, are_equal);
}

bool is_attention(const Match& match) {
  // In a loop it is the author's own tile of a larger attention.
  if (match.block != &match.graph().body || !is_literal(match.captures.at("alpha"))) return false;
  if (!std::isnormal(static_cast<float>(scale_of(match)))) return false;
  if (match.has("mask") && !std::holds_alternative<ValueId>(match.captures.at("mask"))) return false;
  const Value y = match.value("y"), masked = match.value("masked");
  for (const char* name : {"q", "k", "v"}) {
    if (match.value(name).rank() < 2 || match.value(name).dtype != y.dtype) return false;
  }
  if (masked.rank() < 2 || masked.rank() > 4 || !is_worth_tiling(masked)) return false;
  if (!std::ranges::equal(match.value("scores").extents, masked.extents, std::not_fn(stretches))) return false;
  const bool adds_bools = match.has("mask") && match.value("mask").dtype == boolean &&
                          match.producer(match.captures.at("masked"))->is(add_op);
  const std::vector<Expr> left = valid_extents(match.value("left").extents), all = valid_extents(y.extents);
  return !adds_bools && end_alike(match.value("product"), match.value("scores")) &&
         end_alike(masked, match.value("weights")) && end_alike(masked, match.value("left")) &&
         std::get<std::int64_t>(match.captures.at("dim")) == match.value("weights").rank() - 1 &&
         std::equal(left.begin(), left.end() - 1, all.begin(), all.end() - 1);
}

/// An operand of the product `user`, with the two leading dims of the scores. If it was reshaped from just that shape,
/// that would have taken a copy, so this goes back to where it came from.
Tensor by_heads(const Match& match, const std::string& name, const std::string& user, bool is_transposed = false) {
  Trace& trace = Trace::current({});
  Graph& graph = trace.builder.graph;
  Extents shape = match.value("scores").extents, broadcast = match.value(user).extents;
  shape.insert(shape.begin(), 4 - shape.size(), graph.extent(1));
  const Extents own = match.value(name).extents;
  for (Extents* extents : {&shape, &broadcast}) std::copy(own.end() - 2, own.end(), extents->end() - 2);

  ValueId id = std::get<ValueId>(match.captures.at(name)), earliest = ValueId::none;
  for (std::optional next = id; next; next = before_reshaping(match, *next)) {
    if (shape_of(match, *next) == valid_extents(shape)) earliest = *next;
  }
  if (earliest == ValueId::none) {
    const Tensor whole = append_unchecked(expand_op, trace.wrap(id, {}), {broadcast}, {graph[id].dtype, broadcast});
    return is_transposed ? transpose(reshaped(whole, shape), 2, 3) : reshaped(whole, shape);
  }
  if (!is_transposed) return trace.wrap(earliest, {});
  const Node* node = match.producer(earliest);
  const bool undoes = node != nullptr && (node->is(permute_op) || node->is(transpose_op)) &&
                      order_of_dims(graph, *node) == std::vector<std::int64_t>{0, 1, 3, 2};
  return undoes ? trace.wrap(node->tensor("x"), {}) : transpose(trace.wrap(earliest, {}), 2, 3);
}

/// `attention` gives zeros for a row whose keys are all masked, where `softmax` gives NaN.
Tensor with_nan_for_masked_rows(const Tensor& y, const Tensor& mask, const Int& keys) {
  const Tensor seen = mask.dtype() == boolean ? mask : mask != -HUGE_VAL;
  const Tensor count = seen.rank() == 0 ? cast(seen, i32) : sum(cast(seen, i32), {.dim = -1, .keepdim = true});
  return where(count >= min(keys, 1), y, NAN);
}

Tensor call_attention(const Match& match) {
  AttentionOptions options{.scale = scale_of(match)};
  std::optional<Tensor> mask;
  if (match.has("mask")) mask = match.tensor("mask");
  if (match.has("hides")) mask = logical_not(match.tensor("hides"));
  options.attn_mask = mask;
  const Tensor q = by_heads(match, "q", "product"), v = by_heads(match, "v", "y");
  const Tensor k = by_heads(match, "k", "product", !std::get<bool>(match.captures.at("transposes")));
  const Tensor y = attention(q, k, v, options);
  return reshaped(mask ? with_nan_for_masked_rows(y, *mask, k.valid_shape(2)) : y, match.value("y").extents);
}

/// `[batch, heads, 1, length, depth]` under that name, expanded in its middle dim, which then joins the heads.
Pattern repeating(const std::string& name) {
  return Pattern([name](Match& match, const Argument& argument) {
    const auto repeated = std::get<ValueId>(argument);
    ValueId id = repeated;
    while (const std::optional<ValueId> earlier = before_reshaping(match, id)) id = *earlier;
    const Node* node = match.producer(id);
    if (node == nullptr || !node->is(expand_op)) return false;
    std::vector<Expr> copies = shape_of(match, id), joined = shape_of(match, repeated);
    const Extents& given = match.graph()[node->tensor("x")].extents;
    if (copies.size() != 5 || given.size() != 5 || !match.graph().exprs.is(given[2].valid, 1)) return false;
    copies[2] = given[2].valid;
    match.captures[name] = node->tensor("x");
    return copies == valid_extents(given) && joined[0] == copies[0] && joined[2] == copies[3] && joined[3] == copies[4];
  });
}

Tensor call_with_shared_heads(const Match& match) {
  const Arguments args(*match.nodes[0]);
  AttentionOptions options{.attn_mask = args.optional_tensor("attn_mask"), .is_causal = args.flag("is_causal")};
  if (args.has("scale")) options.scale = args.operand("scale");
  options.actual_seq_lengths_kv.tensor = args.counts("actual_seq_lengths_kv");
  return attention(args.tensor("query"), squeeze(match.tensor("key"), 2), squeeze(match.tensor("value"), 2), options);
}

}  // namespace

Rewrite attention_in_primitives() { return {softmax_between_products(), is_attention, call_attention}; }

Rewrite repeated_heads() {
  const Pattern call = result_of(attention_op, {{"key", repeating("key")},
                                                {"value", repeating("value")},
                                                {"attn_mask", anything()},
                                                {"is_causal", anything()},
                                                {"scale", anything()},
                                                {"actual_seq_lengths_kv", anything()}});
  const auto repeat_alike = [](const Match& match) {
    return match.value("key").extents[1].valid == match.value("value").extents[1].valid;
  };
  return {call, repeat_alike, call_with_shared_heads};
}

}  // namespace tilery::detail::patterns

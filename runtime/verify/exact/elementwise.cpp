#include "dsl/elementwise.hpp"

#include "runtime/verify/exact/ops.hpp"
#include "runtime/verify/scalar_rules.hpp"

namespace tilery::detail {
namespace {

template <class T, class Rule>
Array map_pairs(Rule rule, const Array& a, const Array& b) {
  const Array result = Array::empty(a.shape(), a.dtype());
  const std::span<const T> left = flat<const T>(a), right = flat<const T>(b);
  const std::span<T> out = flat<T>(result);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<T>(rule(left[i], right[i]));
  return result;
}

Array apply_rule(const ScalarRule& rule, const Array& a, const Array& b) {
  return a.dtype() == f32 ? map_pairs<float>(rule.real, a, b) : map_pairs<std::int64_t>(rule.whole, a, b);
}

template <class T>
Array choose(const Array& condition, const Array& a, const Array& b) {
  const Array result = copy_of(b);
  const std::span<const std::uint8_t> takes_a = flat<const std::uint8_t>(condition);
  for (std::size_t i = 0; i < takes_a.size(); ++i) {
    if (takes_a[i] != 0) flat<T>(result)[i] = flat<const T>(a)[i];
  }
  return result;
}

/// Converted to the promoted dtype, widened, and broadcast to the result.
Array elementwise_operand(const OpCall& call, const Argument& argument, bool is_rounded = false) {
  const DType promoted = operand_dtype(call.graph, call.node);
  const Array x = call.operand(argument, is_float(promoted) ? f32 : promoted);
  return widened(expanded(is_rounded && is_half(promoted) ? x.to(promoted) : x, call.shape()));
}

}  // namespace

Array exact_by_scalar_rule(const OpCall& call) {
  const Node& node = call.node;
  const ScalarRule rule = scalar_rule(call.graph, node);
  const Array a = elementwise_operand(call, node.args[0], rule.rounds_operands);
  const Array b = has_second_operand(*node.op) ? elementwise_operand(call, node.args[1], rule.rounds_operands) : a;
  return dense_as(apply_rule(rule, a, b), call.dtype());
}

Array exact_where(const OpCall& call) {
  const Array condition = expanded(call.tensor("cond"), call.shape()).contiguous();
  const Array a = elementwise_operand(call, call.node.arg("a")), b = elementwise_operand(call, call.node.arg("b"));
  return dense_as((a.dtype() == f32 ? choose<float> : choose<std::int64_t>)(condition, a, b), call.dtype());
}

Array exact_clamp(const OpCall& call) {
  const Node& node = call.node;
  Array x = elementwise_operand(call, node.arg("x"));
  if (node.has("min")) x = apply_rule(scalar_rule(maximum_op), x, elementwise_operand(call, node.arg("min")));
  if (node.has("max")) x = apply_rule(scalar_rule(minimum_op), x, elementwise_operand(call, node.arg("max")));
  return dense_as(x, call.dtype());
}

Array exact_cast(const OpCall& call) {
  const Array& x = call.tensor("x");
  if (!is_float(x.dtype()) || !is_integer(call.dtype())) return dense_as(x, call.dtype());
  const auto& word = call.node.get<std::string>("rounding");
  const OpSignature& rounding = word == "trunc"   ? trunc_op
                                : word == "floor" ? floor_op
                                : word == "ceil"  ? ceil_op
                                                  : round_op;
  const Array wide = widened(x);
  return dense_as(apply_rule(scalar_rule(rounding), wide, wide), call.dtype());
}

Array exact_bitcast(const OpCall& call) {
  const Array x = call.tensor("x").contiguous();
  return copy_of(Array::view(x.raw_data(), call.dtype(), x.shape()));
}

}  // namespace tilery::detail

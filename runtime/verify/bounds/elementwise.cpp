#include "dsl/elementwise.hpp"

#include "runtime/verify/bounds/bounds.hpp"
#include "runtime/verify/bounds/partial_sums.hpp"

namespace tilery::detail {
namespace {

/// `dtype` is that of the result.
Bounds bound_pairs(const ScalarRule& rule, const Bounds& a, const Bounds& b, DType dtype) {
  const Bounds y = Bounds::empty(a.low.shape(), a.low.dtype());
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    if (y.low.dtype() == f32) {
      y.set(i, apply_to(rule, a.at<Reals>(i), b.at<Reals>(i)));
    } else {
      y.set(i, apply_to(rule, a.at<Wholes>(i), b.at<Wholes>(i), dtype));
    }
  }
  return y;
}

template <class I>
Bounds bound_choice(const Bounds& condition, const Bounds& a, const Bounds& b) {
  const Bounds y = Bounds::empty(a.low.shape(), a.low.dtype());
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    const auto [surely, perhaps] = condition.at<Wholes>(i);
    y.set(i, surely != 0 ? a.at<I>(i) : perhaps != 0 ? hull(a.at<I>(i), b.at<I>(i)) : b.at<I>(i));
  }
  return y;
}

Bounds promoted_operand(const BoundsCall& call, const Argument& argument, bool is_rounded = false) {
  const DType promoted = operand_dtype(call.low.graph, call.node);
  const Bounds x = call.operand(argument, promoted, call.low.shape());
  return is_rounded && is_half(promoted) ? x.map([&](const Array& end) { return widened(end.to(promoted)); }) : x;
}

}  // namespace

/// Rounding and saturating keep the order, so the ends give the ends.
Bounds bound_cast(const BoundsCall& call) {
  call.partial_sums.follow(call.low, [](const OpCall& sizes) { return std::vector{sizes.tensor("x")}; });
  const DType dtype = call.low.dtype();
  const Sizes shape = call.low.shape();
  if (!is_float(call.low.tensor("x").dtype()) || !is_integer(dtype))
    return call.operand(call.node.arg("x"), dtype, shape);
  const Bounds x = call.tensor("x").wide(shape);
  const Bounds y = Bounds{exact_cast(call.low), exact_cast(call.high)}.wide(shape);
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    if (is_any(x.at<Reals>(i))) y.set(i, range_of(dtype));
  }
  return y;
}

/// Bits are known only where the value is. Those of a NaN never are.
Bounds bound_bitcast(const BoundsCall& call) {
  const Graph& graph = call.low.graph;
  const DType from = graph[call.node.tensor("x")].dtype, to = graph[call.node.results[0]].dtype;
  const Sizes shape = call.low.shape();
  const Bounds x = call.tensor("x").map([&](const Array&end) { return end.to(from); }), numbers = x.wide(shape);
  const Bounds y = x.map([&](const Array& end) { return Array::view(end.raw_data(), to, shape).to(wide_dtype(to)); });
  const std::size_t bytes = size_of(from);
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    const std::byte* bits = x.low.raw_data() + i * bytes;
    const bool is_known = std::equal(bits, bits + bytes, x.high.raw_data() + i * bytes) &&
                          !(is_float(from) && may_be_nan(numbers.at<Reals>(i)));
    if (!is_known) is_float(to) ? y.set(i, any_real) : y.set(i, range_of(to));
  }
  return y;
}

Bounds bound_where(const BoundsCall& call) {
  const auto choose = is_float(call.low.dtype()) ? bound_choice<Reals> : bound_choice<Wholes>;
  return choose(call.tensor("cond").wide(call.low.shape()), promoted_operand(call, call.node.arg("a")),
                promoted_operand(call, call.node.arg("b")));
}

Bounds bound_clamp(const BoundsCall& call) {
  Bounds x = promoted_operand(call, call.node.arg("x"));
  const auto limit = [&](std::string_view name, const OpSignature& op) {
    if (!call.node.has(name)) return;
    x = bound_pairs(scalar_rule(op), x, promoted_operand(call, call.node.arg(name)), call.low.dtype());
  };
  limit("min", maximum_op);
  limit("max", minimum_op);
  return x;
}

Bounds bound_by_scalar_rule(const BoundsCall& call) {
  const Node& node = call.node;
  const ScalarRule rule = scalar_rule(call.low.graph, node);
  const Bounds a = promoted_operand(call, node.args[0], rule.rounds_operands);
  const Bounds b = has_second_operand(*node.op) ? promoted_operand(call, node.args[1], rule.rounds_operands) : a;
  const Bounds y = bound_pairs(rule, a, b, call.low.dtype());
  if (node.is(add_op)) call.partial_sums.admit_early_addition(node.inputs(), y);
  return y;
}

}  // namespace tilery::detail

#include "dsl/elementwise.hpp"

#include "runtime/verify/bounds/bounds.hpp"
#include "runtime/verify/exact/ops.hpp"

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

/// Rounding and saturating keep the order, so the ends give the ends.
Bounds bound_cast(const BoundsCall& call) {
  const DType dtype = call.low.dtype();
  const Sizes shape = call.low.shape();
  if (!is_float(call.low.tensor("x").dtype()) || !is_integer(dtype))
    return call.operand(call.node.arg("x"), dtype, shape);
  const Bounds x = call.tensor("x").wide(shape);
  const Bounds y = Bounds{evaluate_elementwise(call.low), evaluate_elementwise(call.high)}.wide(shape);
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

}  // namespace

Bounds bound_elementwise(const BoundsCall& call) {
  const Node& node = call.node;
  if (node.is(cast_op)) return bound_cast(call);
  if (node.is(bitcast_op)) return bound_bitcast(call);
  const DType promoted = operand_dtype(call.low.graph, node), dtype = call.low.dtype();
  const Sizes shape = call.low.shape();
  const auto operand = [&](std::size_t position) { return call.operand(node.args[position], promoted, shape); };
  if (node.is(where_op)) {
    return (is_float(dtype) ? bound_choice<Reals> : bound_choice<Wholes>)(call.tensor("cond").wide(shape), operand(1),
                                                                          operand(2));
  }
  Bounds x = operand(0);
  if (node.is(clamp_op)) {
    if (node.has("min")) x = bound_pairs(scalar_rule(maximum_op), x, operand(1), dtype);
    return node.has("max") ? bound_pairs(scalar_rule(minimum_op), x, operand(2), dtype) : x;
  }
  const bool is_binary = node.args.size() == 2 && !node.is(gelu_op);
  return bound_pairs(scalar_rule(call.low.graph, node), x, is_binary ? operand(1) : x, dtype);
}

}  // namespace tilery::detail

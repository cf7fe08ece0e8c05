#include <vector>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail {
namespace {

using DimList = std::vector<std::int64_t>;

/// Reduces the dims, and keeps them. It has no rule against an empty dim, which a softmax may have.
Tensor reduced(const OpSignature& op, const Tensor& x, DimList dims) {
  Graph& graph = Trace::current({}).builder.graph;
  Extents extents = extents_of(x);
  std::erase_if(dims, [&](std::int64_t dim) { return graph.exprs.is(extents[dim].valid, 1); });
  if (dims.empty()) return x;
  for (const std::int64_t dim : dims) extents[dim] = graph.extent(1);
  return append_unchecked(op, x, {dims, true}, {.dtype = x.dtype(), .extents = extents});
}

Int count_over(const Tensor& x, const DimList& dims) {
  Int count = 1;
  for (const std::int64_t dim : dims) count *= x.valid_shape(dim);
  return count;
}

Tensor mean_over(const Tensor& x, const DimList& dims) { return reduced(sum_op, x, dims) / count_over(x, dims); }

struct Spread {
  Tensor deviations;  ///< From the mean.
  Tensor squares;     ///< The sum of their squares.
};

// The rounding error of the mean is measured in the same sweep as the squares, and taken out of both results. Without
// that, equal elements with a large mean would seem to vary.
Spread spread_around(const Tensor& mean, const Tensor& x, const DimList& dims) {
  const Tensor rough = x - mean;
  const Tensor total_error = reduced(sum_op, rough, dims), squares = reduced(sum_op, rough * rough, dims);
  const Tensor error = total_error / count_over(x, dims);
  return {rough - error, where(isinf(squares), squares, relu(squares - error * total_error))};
}

Tensor widened_x(const Arguments& args) { return converted(args.tensor("x"), f32); }
const DimList& dims_of(const Arguments& args) { return args.node.get<DimList>("dim"); }

Tensor position_of(const OpSignature& extreme, const Arguments& args, const Value& result) {
  Trace& trace = Trace::current({});
  Tensor x = args.tensor("x");
  const bool has_one_dim = dims_of(args).size() == 1;
  if (!has_one_dim) x = reshaped(x, {trace.read_int(count_over(x, dims_of(args)).binding(), {})});
  const int dim = has_one_dim ? static_cast<int>(dims_of(args)[0]) : 0;
  Tensor wins = x == reduced(extreme, x, {dim});
  if (is_float(x.dtype())) wins = wins | isnan(x);
  return reshaped(reduced(amin_op, where(wins, positions_along(x, dim), x.valid_shape(dim)), {dim}), result.extents);
}

Tensor less_greatest(const Arguments& args) {
  const Tensor x = widened_x(args);
  return x - reduced(amax_op, x, {args.integer("dim")});
}

Tensor weighted(const Tensor& y, const Arguments& args) { return args.has("weight") ? y * args.tensor("weight") : y; }

}  // namespace

Tensor spell_accumulation(const Arguments& args, const Value& result) {
  const Tensor x = converted(args.tensor("x"), is_float(result.dtype) ? f32 : result.dtype);
  return reshaped(reduced(*args.node.op, x, dims_of(args)), result.extents);
}

Tensor spell_extreme(const Arguments& args, const Value& result) {
  return reshaped(reduced(*args.node.op, args.tensor("x"), dims_of(args)), result.extents);
}

Tensor spell_mean(const Arguments& args, const Value& result) {
  return reshaped(mean_over(widened_x(args), dims_of(args)), result.extents);
}

// Large elements are measured in a unit of their own, a power of two, so that only the result can overflow.
Tensor spell_var(const Arguments& args, const Value& result) {
  constexpr double headroom = 0x1p40;
  constexpr std::int32_t exponent_bits = 0x7f800000;
  const DimList& dims = dims_of(args);
  const Tensor x = widened_x(args), shrunk = x * (1 / headroom);
  const Tensor size = maximum(reduced(sum_op, abs(shrunk), dims), 1);
  const Tensor unit = bitcast(bitcast(size, i32) & exponent_bits, f32), inverse = reciprocal(unit);
  const Tensor squares = spread_around(mean_over(shrunk, dims) * (inverse * headroom), x * inverse, dims).squares;
  const Tensor count = full(squares.valid_shape(), count_over(x, dims));
  return reshaped(squares / relu(count - args.number("correction")) * unit * unit, result.extents);
}

Tensor spell_argmax(const Arguments& args, const Value& result) { return position_of(amax_op, args, result); }
Tensor spell_argmin(const Arguments& args, const Value& result) { return position_of(amin_op, args, result); }

Tensor spell_softmax(const Arguments& args, const Value& /*result*/) {
  const Tensor weights = exp(less_greatest(args));
  return weights * reciprocal(reduced(sum_op, weights, {args.integer("dim")}));
}

Tensor spell_log_softmax(const Arguments& args, const Value& /*result*/) {
  const Tensor shifted = less_greatest(args);
  return shifted - log(reduced(sum_op, exp(shifted), {args.integer("dim")}));
}

Tensor spell_layer_norm(const Arguments& args, const Value& result) {
  const Tensor x = widened_x(args);
  const DimList last = {result.rank() - 1};
  const Spread spread = spread_around(mean_over(x, last), x, last);
  const Tensor y = weighted(spread.deviations * rsqrt(spread.squares / x.valid_shape(-1) + args.operand("eps")), args);
  return args.has("bias") ? y + args.tensor("bias") : y;
}

Tensor spell_rms_norm(const Arguments& args, const Value& result) {
  const Tensor x = widened_x(args);
  return weighted(x * rsqrt(mean_over(x * x, {result.rank() - 1}) + args.operand("eps")), args);
}

}  // namespace tilery::detail

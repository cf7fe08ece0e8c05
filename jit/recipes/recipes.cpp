#include "jit/recipes/recipes.hpp"

#include <tuple>
#include <utility>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"

namespace tilery::detail {
namespace {

Builder& active_builder() { return Trace::current({}).builder; }

DType sums_dtype(DType operand) { return is_float(operand) ? f32 : i32; }

bool can_apply_alpha(const Node& node, DType sums) {
  const Argument& alpha = node.arg("alpha");
  return is_literal(alpha) && (sums == f32 || real_value(alpha) == 1);
}

ValueId memory_for_join(const Value& result) {
  Builder& builder = active_builder();
  const ValueId joined = builder.empty(result.extents, result.dtype, {});
  builder.graph[joined].name = joined_name;
  return joined;
}

/// Keeps the elements whose column less their row stands in that relation to the diagonal.
Tensor triangle(const Arguments& args, Tensor (*keeps)(const Operand&, const Operand&)) {
  const Tensor x = args.tensor("x");
  const Tensor columns = positions_along(x, x.rank() - 1), rows = positions_along(x, x.rank() - 2);
  const Int diagonal = min(max(args.extent("diagonal"), -x.valid_shape(-2)), x.valid_shape(-1));
  return where(keeps(columns - rows, diagonal), x, false);
}

}  // namespace

bool is_simple_matmul(const Graph& graph, const Node& node) {
  const Value &a = graph[node.tensor("a")], &b = graph[node.tensor("b")];
  const DType sums = sums_dtype(a.dtype);
  return a.rank() > 1 && b.rank() > 1 && !node.has("bias") && graph[node.results[0]].dtype == sums &&
         can_apply_alpha(node, sums);
}

Tensor spell_matmul(const Arguments& args, const Value& result) {
  const Tensor a = args.tensor("a"), b = args.tensor("b");
  const DType sums = sums_dtype(a.dtype());
  const bool applies_alpha = can_apply_alpha(args.node, sums);
  Tensor y = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b,
                    {.transpose_a = args.flag("transpose_a"),
                     .transpose_b = args.flag("transpose_b"),
                     .alpha = applies_alpha ? real_value(args.node.arg("alpha")) : 1.0,
                     .out_dtype = sums});
  if (a.rank() == 1) y = squeeze(y, -2);
  if (b.rank() == 1) y = squeeze(y, -1);
  y = converted(y, sums_dtype(result.dtype));
  if (!applies_alpha) {
    const bool is_tensor = std::holds_alternative<ValueId>(args.node.arg("alpha"));
    y = y * (is_tensor ? args.tensor("alpha") : full({}, args.operand("alpha").value, {.dtype = y.dtype()}));
  }
  return args.has("bias") ? y + converted(args.tensor("bias"), y.dtype()) : y;
}

bool is_wide_scan(const Graph& graph, const Node& node) {
  const DType dtype = graph[node.tensor("x")].dtype;
  return dtype == f32 || dtype == i64;
}

Tensor spell_wide_scan(const Arguments& args, const Value& result) {
  return apply(*args.node.op, {converted(args.tensor("x"), is_float(result.dtype) ? f32 : i64), args.integer("dim")});
}

bool is_simple_arange(const Graph& graph, const Node& node) { return !is_half(graph[node.results[0]].dtype); }

Tensor spell_arange(const Arguments& args, const Value& /*result*/) {
  return arange(args.operand("stop").value,
                {.start = args.operand("start").value, .step = args.operand("step").value, .dtype = f32});
}

Tensor spell_tril(const Arguments& args, const Value& /*result*/) { return triangle(args, le); }
Tensor spell_triu(const Arguments& args, const Value& /*result*/) { return triangle(args, ge); }

// One dim at a time, so that the rank stays within the limit.
Tensor spell_repeat(const Arguments& args, const Value& result) {
  Builder& builder = active_builder();
  Tensor y = args.tensor("x");
  Extents extents = extents_of(y);
  extents.insert(extents.begin(), result.extents.size() - extents.size(), builder.graph.extent(1));
  const auto count = [&](auto first, auto last) {
    return builder.graph.extent(builder.exprs.product(valid_extents({first, last})));
  };
  const Shape repeats = args.extents("repeats");
  for (int dim = result.rank() - 1; dim >= 0; --dim) {
    if (extents[dim].valid == result.extents[dim].valid) continue;
    const auto split = extents.begin() + dim;
    y = reshaped(y, {count(extents.begin(), split), builder.graph.extent(1), count(split, extents.end())});
    y = expand(y, {-1, repeats[dim], -1});
    extents[dim] = result.extents[dim];
  }
  return reshaped(y, result.extents);
}

Tensor spell_cat(const Arguments& args, const Value& result) {
  Builder& builder = active_builder();
  const ValueId joined = memory_for_join(result);
  const auto dim = static_cast<std::size_t>(args.integer("dim"));
  Box box = builder.whole(joined);
  for (const ValueId part : args.node.get<std::vector<ValueId>>("tensors")) {
    box.extents[dim] = builder.graph[part].extents[dim];
    builder.store(joined, box, part, {});
    box.offsets[dim] = builder.exprs.add(box.offsets[dim], box.extents[dim].valid);
  }
  return Trace::current({}).wrap(joined, {});
}

Tensor spell_pad(const Arguments& args, const Value& result) {
  Builder& builder = active_builder();
  const ValueId x = args.node.tensor("x");
  const ValueId filler = builder.apply(full_op, {Extents{}, args.node.arg("value"), result.dtype}, {})[0];
  const ValueId padded = memory_for_join(result);
  const bool fills_all = is_small_tile(builder.exprs, result.extents);
  if (fills_all) builder.store(padded, builder.whole(padded), filler, {});
  Box inside = builder.whole(x);
  const Extents& pads = args.node.get<Extents>("pads");
  const auto dim_of = [&](std::size_t pad) { return inside.offsets.size() - 1 - pad / 2; };
  for (std::size_t i = 0; i < pads.size(); i += 2) inside.offsets[dim_of(i)] = pads[i].valid;
  builder.store(padded, inside, x, {});

  // The sides of each dim reach across the borders of the dims after it.
  Box side = inside;
  for (std::size_t i = 0; i < pads.size() && !fills_all; i += 2) {
    const std::size_t dim = dim_of(i);
    const Expr zero = builder.exprs.constant(0), end = builder.exprs.add(pads[i].valid, inside.extents[dim].valid);
    for (const auto& [start, width] : {std::pair(zero, pads[i]), std::pair(end, pads[i + 1])}) {
      std::tie(side.offsets[dim], side.extents[dim]) = std::pair(start, width);
      if (width.valid != zero) builder.store(padded, side, filler, {});
    }
    std::tie(side.offsets[dim], side.extents[dim]) = std::pair(zero, result.extents[dim]);
  }
  return Trace::current({}).wrap(padded, {});
}

bool is_small_tile(const ExprPool& exprs, const Extents& extents) {
  constexpr std::int64_t most = 4096;
  std::int64_t size = 1;
  for (const Extent& extent : extents) {
    // A tile that is padded to its bound has a constant extent, though the bounds of its parts add up to more.
    const std::int64_t bound = exprs.as_constant(extent.valid).value_or(extent.bound);
    if (bound == no_bound || bound > most || (size *= bound) > most) return false;
  }
  return true;
}

Tensor converted(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : cast(x, dtype); }

Extents extents_of(const Tensor& x) { return Trace::current({}).window(x.binding(), {}).box.kept_extents(); }

Tensor append_unchecked(const OpSignature& op, const Tensor& x, const std::vector<Argument>& other_args, Value result) {
  Trace& trace = Trace::current({});
  std::vector<Argument> args = {trace.read(x.binding(), {})};
  args.insert(args.end(), other_args.begin(), other_args.end());
  const ValueId id = trace.builder.graph.add(std::move(result));
  trace.builder.append({.op = &op, .args = std::move(args), .results = {id}});
  return trace.wrap(id, {});
}

Tensor reshaped(const Tensor& x, const Extents& extents) {
  if (extents_of(x) == extents) return x;
  return append_unchecked(reshape_op, x, {extents, extents}, {.dtype = x.dtype(), .extents = extents});
}

Tensor positions_along(const Tensor& x, int dim) {
  const Extent extent = extents_of(x)[dim];
  const bool is_short = extent.bound != no_bound && extent.bound < 1 << 30;
  Extents shape(x.rank() - dim, active_builder().graph.extent(1));
  shape[0] = extent;
  return reshaped(arange(x.valid_shape(dim), {.dtype = is_short ? i32 : i64}), shape);
}

}  // namespace tilery::detail

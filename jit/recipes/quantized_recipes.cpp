#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail {

bool is_simple_quantize(const Graph& graph, const Node& node) { return graph[node.tensor("x")].dtype == f32; }

Tensor spell_quantize(const Arguments& args, const Value& /*result*/) {
  return quantize(cast(args.tensor("x"), f32), args.word("format"));
}

bool is_simple_quantized_matmul(const Graph& graph, const Node& node) {
  const Value& a = graph[node.tensor("a")];
  return a.rank() > 1 && !node.has("bias") && graph[node.results[0]].dtype == f32 &&
         node.has("a_format") == (a.dtype == u8);
}

// The `quantize` is an op of its own, so that products of the same `a` share it.
Tensor spell_quantized_matmul(const Arguments& args, const Value& result) {
  const bool is_row = args.tensor("a").rank() == 1;
  Tensor a = is_row ? unsqueeze(args.tensor("a"), 0) : args.tensor("a");
  if (args.has("a_format")) a = quantize(converted(a, f32), args.word("a_format"));
  Value sums{.dtype = f32, .extents = result.extents};
  if (is_row) sums.extents.insert(sums.extents.end() - 1, Trace::current({}).builder.graph.extent(1));
  Tensor y =
      append_unchecked(quantized_matmul_op, a,
                       {args.node.arg("b"), args.node.arg("format"), Argument(), args.node.arg("a_format")}, sums);
  if (is_row) y = squeeze(y, -2);
  return args.has("bias") ? y + converted(args.tensor("bias"), f32) : y;
}

}  // namespace tilery::detail

#include "jit/passes/optional_casts.hpp"

#include <set>
#include <string>

#include "dsl/elementwise.hpp"
#include "dsl/matmul.hpp"
#include "jit/graph/walk.hpp"

namespace tilery::detail {

Graph skip_optional_casts(Graph graph) {
  std::set<ValueId> must_keep_dtype(graph.body.tensor_yields.begin(), graph.body.tensor_yields.end());
  for_each_node(graph.body, [&](const Node& node) {
    for (const Block& block : node.blocks)
      must_keep_dtype.insert(block.tensor_yields.begin(), block.tensor_yields.end());
    if (node.is(matmul_op) && node.has("out_dtype")) return;
    for_each_input(node, [&](ValueId id) { must_keep_dtype.insert(id); });
  });
  for_each_node(graph.body, [&](Node& node) {
    if (!node.is(cast_op) || node.get<std::string>("rounding") != "optional") return;
    if (!must_keep_dtype.contains(node.results[0])) node.arg("dtype") = graph[node.results[0]].dtype = f32;
  });
  return graph;
}

}  // namespace tilery::detail

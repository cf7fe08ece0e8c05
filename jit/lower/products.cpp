#include "jit/lower/products.hpp"

#include <algorithm>
#include <vector>

#include "dsl/elementwise.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/op_table.hpp"

namespace tilery::detail {

std::set<ValueId> sums_of_two_products(const Graph& graph) {
  std::set<ValueId> sums;
  std::vector<bool> products(graph.values.size());
  const auto is_product = [&](ValueId id) -> bool { return products[index_of(id)]; };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.results.empty() || !is_float(graph[node.results[0]].dtype)) return;
    const OpTraits traits = row_of(*node.op).traits;
    const auto given = std::ranges::count_if(node.inputs(), is_product);
    if (given == 2 && (node.is(add_op) || node.is(sub_op))) sums.insert(node.results[0]);
    const bool passes_on = traits.is_view || traits.keeps_magnitudes || node.op->kind == OpKind::shape;
    for (const ValueId result : node.results)
      products[index_of(result)] = traits.is_product || (passes_on && given > 0);
  });
  return sums;
}

}  // namespace tilery::detail

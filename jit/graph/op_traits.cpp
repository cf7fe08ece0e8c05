#include "jit/graph/op_traits.hpp"

#include "dsl/primitives.hpp"

namespace tilery::detail {
namespace {

template <class... Ops>
bool is_any_of(const Node& node, const Ops&... ops) {
  return (node.is(ops) || ...);
}

}  // namespace

bool is_view(const Node& node) {
  return is_any_of(node, window_op, reshape_op, permute_op, transpose_op, squeeze_op, unsqueeze_op, expand_op, slice_op,
                   narrow_op, split_op);
}

bool can_fail(const Graph& graph, const Node& node) {
  if (is_any_of(node, floor_divide_op, remainder_op, fmod_op)) return !is_float(graph[node.results[0]].dtype);
  return is_any_of(node, gather_op, scatter_op, index_select_op, index_copy_op, index_add_op, one_hot_op);
}

bool is_failing_check(const Graph& graph, const Node& node) {
  return node.is(check_op) && graph.exprs.is(node.get<Extent>("condition").valid, 0);
}

}  // namespace tilery::detail

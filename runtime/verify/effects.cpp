#include "runtime/verify/effects.hpp"

#include <algorithm>

#include "jit/graph/walk.hpp"

namespace tilery::detail {

void run_effect(const EffectCall& call) { call.node.op->effect->run(call); }

void check_and_run_effect(const EffectCall& call) {
  call.node.op->effect->check(call);
  run_effect(call);
}

void refuse_effect(const EffectCall& /*call*/) { throw Error("it has an effect, so it cannot be run again"); }

void require_no_effect(const Graph& graph, std::string_view tool) {
  if (const Node* node = first_effect_in(graph.body)) {
    throw Error(node->where, "{} has an effect, which {} would repeat in another run of kernel {}", node->op->name,
                tool, graph.name);
  }
}

void abandon_effects(const Graph& graph, std::string_view error) {
  for_each_node(graph.body, [&](const Node& node) {
    if (has_effect(node)) node.op->effect->abandon(node, error);
  });
}

TensorRef ref_of(const Array& array) {
  TensorRef ref{array.raw_data(), array.dtype(), array.rank(), {}, {}};
  std::ranges::copy(array.shape(), ref.extents.begin());
  std::ranges::copy(array.strides(), ref.strides.begin());
  return ref;
}

Array array_on(const TensorRef& ref) {
  return Array::view(ref.data, ref.dtype, {ref.extents.begin(), ref.extents.begin() + ref.rank},
                     {ref.strides.begin(), ref.strides.begin() + ref.rank});
}

}  // namespace tilery::detail

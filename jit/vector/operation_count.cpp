#include "jit/vector/operation_count.hpp"

namespace tilery::detail {
namespace {

int float_operations_in(lanes::Op op) {
  using enum lanes::Op;
  if (op == mul_add || op == mul_sub || op == neg_mul_add) return 2;
  return op >= add_f32 && op <= le_f32 ? 1 : 0;
}

}  // namespace

int count_float_operations(const lanes::Dataflow& flow) {
  using lanes::Op;
  int count = 0;
  for (std::size_t id = 0; id < flow.nodes.size(); ++id) {
    const lanes::Node& node = flow.nodes[id];
    if (node.op == Op::reduce) count += float_operations_in(node.combine);
    if (flow.variations[id].along_columns) count += float_operations_in(node.op);
  }
  return count;
}

}  // namespace tilery::detail

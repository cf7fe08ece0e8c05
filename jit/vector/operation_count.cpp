#include "jit/vector/operation_count.hpp"

#include <vector>

namespace tilery::detail {
namespace {

int float_operations_in(lanes::Op op) {
  using enum lanes::Op;
  if (op == mul_add || op == mul_sub || op == neg_mul_add) return 2;
  return op >= add_f32 && op <= le_f32 ? 1 : 0;
}

}  // namespace

int count_float_operations(const VectorProgram& program) {
  using lanes::Op;
  const std::vector<lanes::Node>& nodes = program.graph().nodes();
  std::vector<bool> varies(nodes.size()), needed(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const lanes::Node& node = nodes[id];
    if (node.op == Op::load || node.op == Op::index) {
      varies[id] = program.operands()[node.stream].along_columns != Stride::zero;
    } else if (node.op != Op::reduce) {
      lanes::for_each_argument(node, [&](int argument) { varies[id] = varies[id] || varies[argument]; });
    }
  }
  for (const VectorProgram::Store& store : program.stores()) needed[store.node] = true;
  int count = 0;
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    lanes::for_each_argument(nodes[id], [&](int argument) { needed[argument] = true; });
    if (nodes[id].op == Op::reduce) count += float_operations_in(nodes[id].combine);
    if (varies[id]) count += float_operations_in(nodes[id].op);
  }
  return count;
}

}  // namespace tilery::detail

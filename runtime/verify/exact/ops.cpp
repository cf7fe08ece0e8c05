#include "runtime/verify/exact/ops.hpp"

#include <algorithm>

#include "dsl/structure.hpp"

namespace tilery::detail {
namespace {

/// NaN in every float dtype, so that a read before the first store shows.
Array poisoned(const OpCall& call) {
  const Array memory = Array::empty(call.shape(), call.dtype());
  std::fill_n(memory.raw_data(), memory.size() * size_of(memory.dtype()), std::byte{0xff});
  return memory;
}

}  // namespace

std::vector<Array> evaluate_op(const OpCall& call) {
  if (call.node.is(empty_op)) return {poisoned(call)};
  switch (call.node.op->kind) {
    case OpKind::elementwise: return {evaluate_elementwise(call)};
    case OpKind::reduction: return evaluate_reduction(call);
    case OpKind::shape: return evaluate_shape_op(call);
    case OpKind::indexing: return {evaluate_indexing(call)};
    case OpKind::matmul: return {evaluate_matmul(call)};
    default: throw Error("the interpreter has no reference for this op");
  }
}

}  // namespace tilery::detail

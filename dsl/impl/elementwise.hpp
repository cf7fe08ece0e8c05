#pragma once

#include "../elementwise.hpp"
#include "../inference.hpp"
#include "linkage.hpp"

namespace tilery::detail {

TILERY_INLINE std::span<const Argument> promoted_operands(const Node& node) {
  const std::span<const Argument> args = node.args;
  if (node.is(where_op)) return args.subspan(1);
  return args.size() > 1 && node.op->parameters[1].takes == Takes::operand ? args : args.first(1);
}

TILERY_INLINE DType operand_dtype(const Graph& graph, const Node& node) {
  if (node.op->gives == Gives::logical) return boolean;
  const DType promoted = promoted_dtype(graph, promoted_operands(node));
  return node.op->gives == Gives::floating && !is_float(promoted) ? f32 : promoted;
}

TILERY_INLINE void infer_elementwise(Inference& call) {
  const Node& node = call.node;
  const std::vector<ValueId> tensors = node.inputs();
  if (tensors.empty()) call.fail("needs at least one tensor");
  if (node.is(gelu_op)) call.require_word("approximate", {"none", "tanh"});
  if (node.is(clamp_op) && !node.has("min") && !node.has("max")) call.fail("needs min, max or both");
  if (node.is(where_op) && call.value("cond").dtype != boolean)
    call.fail("cond is {}, not bool", call.describe("cond"));

  call.require_class(promoted_dtype(call.graph, promoted_operands(node)), node.op->accepts);
  const DType dtype = operand_dtype(call.graph, node);
  for (const Argument& operand : promoted_operands(node)) call.require_fit(operand, dtype);

  Extents extents = call.graph[tensors[0]].extents;
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (call.graph[tensors[i]].extents == extents) continue;
    const std::string operands = call.graph.describe(tensors[i - 1]) + " and " + call.graph.describe(tensors[i]);
    extents = call.broadcast(extents, call.graph[tensors[i]].extents, operands);
  }
  call.result(node.op->gives == Gives::verdict ? boolean : dtype, extents);
}

TILERY_INLINE void infer_cast(Inference& call) {
  const bool is_optional =
      call.node.get<DType>("dtype") == bf16 && call.node.get<std::string>("rounding") == "optional";
  if (!is_optional) call.require_word("rounding", {"trunc", "nearest_even", "floor", "ceil"});
  call.result(call.node.get<DType>("dtype"), call.value("x").extents);
}

TILERY_INLINE void infer_bitcast(Inference& call) {
  const Value x = call.value("x");
  const DType dtype = call.node.get<DType>("dtype");
  call.require_class(x.dtype, TypeClass::number);
  call.require_class(dtype, TypeClass::number);
  if (size_of(dtype) != size_of(x.dtype)) call.fail("{} and {} differ in size", x.dtype, dtype);
  call.result(dtype, x.extents);
}

}  // namespace tilery::detail

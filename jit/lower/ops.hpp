// How each kind of op is lowered.
#pragma once

#include "jit/lower/fusion.hpp"

namespace tilery::detail {

/// All that the lowering of an op works with.
struct OpLowering {
  PlanWriter& writer;
  Fusion& fusion;
  const Node& node;
  Graph& graph = writer.graph;
  ExprPool& exprs = writer.exprs;

  [[nodiscard]] ValueId result() const { return node.results[0]; }
  [[nodiscard]] const Value& type() const { return graph[result()]; }
};

void lower_view(const OpLowering& op);
void lower_elementwise(const OpLowering& op);
void lower_reduction(const OpLowering& op);
void lower_matmul(const OpLowering& op);

/// `full`, `arange` and `from_list`.
void lower_creation(const OpLowering& op);

/// The ops that precompiled routines run. `target` is where the result is stored next, if that is its only use.
void lower_routine(const OpLowering& op, const View* target);

/// The source of a tensor of rank 0 that holds a scalar argument.
[[nodiscard]] Source scalar_source(ExprPool& exprs, const Argument& scalar, DType dtype);

}  // namespace tilery::detail

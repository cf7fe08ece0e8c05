// The lowerings that the rows of op_table.cpp name.
#pragma once

#include <set>
#include <span>

#include "jit/lower/fusion.hpp"

namespace tilery::detail {

/// All that the lowering of an op works with.
struct OpLowering {
  PlanWriter& writer;
  Fusion& fusion;
  const Node& node;
  std::span<const Node> later;  ///< The rest of its block.
  const std::set<ValueId>& sums_of_two_products;
  Graph& graph = writer.graph;
  ExprPool& exprs = writer.exprs;

  [[nodiscard]] ValueId result() const { return node.results[0]; }
  [[nodiscard]] const Value& type() const { return graph[result()]; }
};

void lower_window(const OpLowering& op);
void lower_reshape(const OpLowering& op);
void lower_permutation(const OpLowering& op);
void lower_squeeze(const OpLowering& op);
void lower_unsqueeze(const OpLowering& op);
void lower_expand(const OpLowering& op);
void lower_slice(const OpLowering& op);
void lower_narrow(const OpLowering& op);
void lower_unfold(const OpLowering& op);
void lower_split(const OpLowering& op);
void lower_masked_pad(const OpLowering& op);

void lower_lane_op(const OpLowering& op);
void lower_clamp(const OpLowering& op);
void lower_cast(const OpLowering& op);
void lower_bitcast(const OpLowering& op);
void lower_reduction(const OpLowering& op, Reduction reduction);

void lower_matmul(const OpLowering& op);

using ScanRoutine = void (*)(const TensorRef&, int dim, const TensorRef&, Core&);
using IndexRoutine = void (*)(const TensorRef&, int dim, const TensorRef& index, const TensorRef&, Core&);
using BlockRoutine = void (*)(const TensorRef&, const BlockFormat&, const TensorRef&, Core&);
void lower_conversion(const OpLowering& op, BlockRoutine routine);
void lower_quantize(const OpLowering& op);
void lower_scan(const OpLowering& op, ScanRoutine routine);
void lower_pick(const OpLowering& op, IndexRoutine routine);
void lower_sort(const OpLowering& op);
void lower_scatter(const OpLowering& op);
void lower_index_copy(const OpLowering& op);
void lower_index_add(const OpLowering& op);
void lower_one_hot(const OpLowering& op);

void lower_effect(const OpLowering& op);

void lower_full(const OpLowering& op);
void lower_arange(const OpLowering& op);
void lower_list(const OpLowering& op);

/// The source of a tensor of rank 0 that holds a scalar argument.
[[nodiscard]] Source scalar_source(ExprPool& exprs, const Argument& scalar, DType dtype);

}  // namespace tilery::detail

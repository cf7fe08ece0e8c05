#include "jit/vector/layout_costs.hpp"

#include <algorithm>

namespace tilery::detail::lanes {

LayoutCosts::LayoutCosts(const Dataflow& flow, std::span<const OperandUse> uses, const Target& target)
    : uses_(uses), reductions_(flow.reductions), in_passes_(target.traits.runs_in_passes) {
  for (std::size_t id = 0; id < flow.nodes.size(); ++id) {
    if (flow.variations[id].along_columns) per_vector_ += cost_of(flow.nodes[id]);
  }
}

bool LayoutCosts::prefers_rows(std::int64_t rows, std::int64_t columns) const {
  const auto declared_cost = [&](bool along_rows) {
    int count = 0;
    for (std::size_t index = 0; index < uses_.size(); ++index) {
      const VectorOperand& operand = uses_[index].declared;
      if (is_swept(index, along_rows) && (along_rows ? operand.along_rows : operand.along_columns) == Stride::any)
        ++count;
    }
    return cost(rows, columns, count, along_rows);
  };
  return declared_cost(true) < declared_cost(false);
}

bool LayoutCosts::prefers_rows(const Call& call, bool usual) const {
  const auto call_cost = [&](bool along_rows) {
    return cost(call.rows, call.columns, gathered(call, along_rows), along_rows);
  };
  return call_cost(!usual) * 3 / 2 < call_cost(usual) ? !usual : usual;
}

int LayoutCosts::gathered(const Call& call, bool along_rows) const {
  int count = 0;
  for (std::size_t index = 0; index < uses_.size(); ++index) {
    const std::int64_t stride = along_rows ? call.first(index).row_stride : call.first(index).column_stride;
    if (is_swept(index, along_rows) && stride != 0 && stride != uses_[index].element_bytes) ++count;
  }
  return count;
}

/// Whether a sweep accesses an operand for every vector. With reductions, row values are gathered once, beforehand.
bool LayoutCosts::is_swept(std::size_t operand, bool along_rows) const {
  const OperandUse& use = uses_[operand];
  if (use.declared.along_columns != Stride::zero) return use.is_read || use.is_written;
  return use.is_read && along_rows && reductions_ == 0;
}

std::int64_t LayoutCosts::cost(std::int64_t rows, std::int64_t columns, int gathered, bool along_rows) const {
  constexpr std::int64_t lanes = 8;
  constexpr std::int64_t per_outer_step = 8;
  constexpr std::int64_t per_reduction = 16;  // Combining the lanes, or waiting for the partial results in memory.

  const std::int64_t inner = along_rows ? rows : columns;
  const std::int64_t per_tail = inner < lanes ? 24 : 10;  // A longer row can repeat lanes instead.
  const std::int64_t outer = along_rows ? columns : rows;
  const std::int64_t vectors = divide_up(inner, lanes);
  // With a pass for each op, every one of them starts each row anew.
  const std::int64_t overhead = per_outer_step + reductions_ * per_reduction * (in_passes_ ? 2 : 1) +
                                (in_passes_ ? per_vector_ * (reductions_ > 0 ? 3 : 1) : 0) +
                                (inner % lanes != 0 ? per_tail * std::max<std::int64_t>(reductions_, 1) : 0);
  return outer * (vectors * per_vector_ + inner * gathered * gather_cost / lanes + overhead);
}

}  // namespace tilery::detail::lanes

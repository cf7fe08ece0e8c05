#include "jit/lower/plan_writer.hpp"

namespace tilery::detail {

void PlanWriter::emit(Step step) {
  emit(RunStep{static_cast<int>(plan.steps.size())});
  plan.steps.push_back(std::move(step));
}

StepTiles PlanWriter::next_tiles() const {
  const auto tuned = plan.tiles.find(static_cast<int>(plan.steps.size()));
  return tuned != plan.tiles.end() ? tuned->second : StepTiles{};
}

BufferId PlanWriter::add_buffer(Buffer buffer) {
  plan.buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(plan.buffers.size() - 1);
}

BufferId PlanWriter::add_scratch(const Value& type) {
  std::int64_t bytes = size_of(type.dtype);
  for (const Extent& extent : type.extents) {
    const std::int64_t bound = extent.bound != no_bound ? extent.bound : graph.extent(extent.valid).bound;
    if (bytes == no_bound || bound == no_bound || __builtin_mul_overflow(bytes, bound, &bytes)) bytes = no_bound;
  }
  const std::string stem = type.is_memory && !type.name.empty() ? type.name : "t";
  return add_buffer({.name = message("{}{}", stem, plan.buffers.size()), .max_bytes = bytes});
}

View PlanWriter::allocate(BufferId buffer, const Value& type) {
  const std::vector<Expr> extents = valid_extents(type.extents);
  emit(Allocate{buffer, exprs.mul(exprs.product(extents), exprs.constant(size_of(type.dtype))), node->where});
  return dense_view(exprs, buffer, type.dtype, extents);
}

}  // namespace tilery::detail

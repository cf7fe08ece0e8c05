#include "jit/plan/cost.hpp"

#include <algorithm>

namespace tilery::detail {
namespace {

constexpr double call_ns = 40;

double likely_value(const Plan& plan, Expr e, std::int64_t if_unbounded) {
  return static_cast<double>(std::max<std::int64_t>(plan.graph->exprs.upper_bound(e).value_or(if_unbounded), 0));
}

double likely_size(const Plan& plan, std::span<const View::Dim> dims) {
  double size = 1;
  for (const View::Dim& dim : dims) size *= likely_value(plan, dim.extent, 256);
  return size;
}

double step_ns(const Plan& plan, const Step& step) {
  constexpr double products_per_ns = 40, lanes_per_ns = 20, routine_ns_per_element = 0.5;
  const double size = likely_size(plan, step.operands[0].view.dims);
  switch (step.kind) {
    case Step::Kind::matmul: {
      // With few rows, reading `b` takes longer than the products.
      const std::span<const View::Dim> b = step.operands[1].view.dims;
      return call_ns + (size * likely_size(plan, b.last(1)) + 4 * likely_size(plan, b)) / products_per_ns;
    }
    case Step::Kind::vector: {
      double largest = size;
      for (const Access& operand : step.operands) largest = std::max(largest, likely_size(plan, operand.view.dims));
      return call_ns + largest * static_cast<double>(step.ops.size() + step.operands.size()) / lanes_per_ns;
    }
    case Step::Kind::routine: break;
  }
  return call_ns + likely_size(plan, step.operands[step.operands.size() / 2].view.dims) * routine_ns_per_element;
}

}  // namespace

double estimate_ns(const Plan& plan, std::span<const Statement> statements) {
  double total = 0;
  for (const Statement& statement : statements) {
    double own = 2;
    if (const auto* run = statement.as<RunStep>()) own = step_ns(plan, plan.steps[run->step]);
    for (const Statements* body : statement.bodies()) own += estimate_ns(plan, *body);
    if (const auto* nest = statement.as<LoopNest>()) {
      for (const Node* loop : nest->loops) own *= likely_value(plan, loop->get<Extent>("trips").valid, 16);
      if (nest->batch) own = std::max(own / likely_value(plan, nest->batch->count, 1), call_ns);
    }
    total += own;
  }
  return total;
}

}  // namespace tilery::detail

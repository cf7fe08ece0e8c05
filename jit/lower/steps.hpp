// From a closed group to a step with its code.
#pragma once

#include <span>
#include <vector>

#include "jit/lower/group.hpp"
#include "jit/lower/piecewise_body.hpp"
#include "jit/lower/plan_writer.hpp"
#include "jit/vector/program.hpp"

namespace tilery::detail {

/// The work of a group's outputs, and the memory that it takes.
struct Computation {
  explicit Computation(const Group& group);

  [[nodiscard]] bool has(Term::Kind kind) const;

  /// The step without its operands and body.
  [[nodiscard]] Step outline(const Graph& graph, const Group& group) const;

  /// The lane-wise code for `operands` as they now are. If there is a product, its sums come before them.
  [[nodiscard]] VectorProgram program(const ExprPool& exprs, const Group& group) const;

  std::vector<const Term*> terms;  ///< Each after its operands.
  std::vector<const Term*> loads;
  std::vector<Access> operands;     ///< For the loads and then the outputs. A step gives them its own dims.
  bool sums_lie_in_output = false;  ///< The product stores them there, and the program overwrites them.
};

void emit_step(PlanWriter& writer, const Group& group);
[[nodiscard]] Step make_vector_step(PlanWriter& writer, const Group& group, Computation work);
[[nodiscard]] Step make_picking_step(PlanWriter& writer, const Group& group, Computation work);
[[nodiscard]] Step make_masked_step(PlanWriter& writer, const Group& group, Computation work);
[[nodiscard]] Step make_quantizing_step(PlanWriter& writer, Group group);
[[nodiscard]] Step make_matmul_step(PlanWriter& writer, const Group& group, Computation work);

/// The code for the operands as they now are, of which the last has the extents of the whole step. It also gives `step`
/// its count of arithmetic.
[[nodiscard]] StepKernel compile_kernel(PlanWriter& writer, const Group& group, const Computation& work, Step& step);

[[nodiscard]] Stride stride_class(const ExprPool& exprs, View::Dim dim);
/// What is known of a view's last two strides. Nothing, while it has fewer dims.
[[nodiscard]] VectorOperand vector_operand(const ExprPool& exprs, const View& view);

/// Gives a view all dims of the group, with the reduced one last.
void align_with_group(ExprPool& exprs, View& view, const Group& group);
/// Leaves as few dims as the strides allow, but at least two, in the order of memory. A reduced one stays last.
void arrange_dims(ExprPool& exprs, std::span<View* const> views, bool reduces);

[[nodiscard]] std::vector<View*> views_of(std::span<Access> operands);

}  // namespace tilery::detail

#include "jit/lower/steps.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "dsl/indexing.hpp"
#include "jit/lower/roundings.hpp"
#include "jit/vector/operation_count.hpp"

namespace tilery::detail {
namespace {

void collect_terms(const Term* term, std::set<const Term*>& seen, std::vector<const Term*>& terms) {
  if (!seen.insert(term).second) return;
  for (const Term* operand : term->operands) collect_terms(operand, seen, terms);
  terms.push_back(term);
}

Rounding rounding_named(std::string_view name) {
  if (name == "nearest_even") return Rounding::nearest_even;
  if (name == "floor") return Rounding::floor;
  return name == "ceil" ? Rounding::ceil : Rounding::trunc;
}

Lanes constant_lanes(VectorProgram& program, const Argument& scalar, DType dtype) {
  if (const auto* whole = std::get_if<std::int64_t>(&scalar)) return program.integer_constant(*whole, dtype);
  const double real = real_value(scalar);
  if (is_float(dtype)) return program.float_constant(static_cast<float>(real), dtype);
  return program.integer_constant(dtype == boolean ? real != 0 : static_cast<std::int64_t>(real), dtype);
}

Lanes computed_lanes(VectorProgram& program, const Term& term, std::span<const Lanes> operands) {
  switch (term.kind) {
    case Term::Kind::constant: return constant_lanes(program, term.scalar, term.dtype);
    case Term::Kind::promote: return promote(operands[0], term.dtype);
    case Term::Kind::cast: return cast(operands[0], term.dtype, rounding_named(term.word));
    case Term::Kind::bitcast: return bitcast(operands[0], term.dtype);
    case Term::Kind::reduce: return program.reduce(term.reduction, operands[0]);
    case Term::Kind::product: return program.load(0);
    default: break;
  }
  if (term.adds_two_products) {
    for (const Lanes operand : operands) program.keep_out_of_fma(operand);
  }
  return apply_elementwise(term.word, operands);
}

}  // namespace

Computation::Computation(const Group& group) {
  std::set<const Term*> seen;
  for (const Output& output : group.outputs) collect_terms(output.term, seen, terms);
  for (const Term* term : terms) {
    if (!term->is_read()) continue;
    loads.push_back(term);
    operands.push_back({term->view});
  }
  for (const Output& output : group.outputs) operands.push_back({output.view, Use::write});
}

bool Computation::has(Term::Kind kind) const {
  return std::any_of(terms.begin(), terms.end(), [&](const Term* term) { return term->kind == kind; });
}

Step Computation::outline(const Graph& graph, const Group& group) const {
  Step step;
  const Node* main = nullptr;
  for (const Term* term : terms) {
    if (term->node == nullptr) continue;
    step.ops.push_back(term->node->op->name);
    if (main == nullptr || term->kind == Term::Kind::product) main = term->node;
    const bool lacks_scope = graph.contexts[main->context].super_kernel.empty();
    if (!group.product && lacks_scope && !graph.contexts[term->node->context].super_kernel.empty()) main = term->node;
  }
  if (main == nullptr) main = group.cause;
  if (step.ops.empty()) step.ops.emplace_back(loads.empty() ? "fill" : "copy");
  step.where = group.fallible != nullptr ? group.fallible->where : main->where;
  step.context = main->context;
  for (const Term* term : terms) {
    const auto scope_of = [&](const Node* node) -> auto& { return graph.contexts[node->context].super_kernel; };
    if (term->node != nullptr && scope_of(term->node) != scope_of(main)) step.from_other_scopes.push_back(term->node);
  }
  return step;
}

VectorProgram Computation::program(const ExprPool& exprs, const Group& group) const {
  VectorProgram program;
  for (const Term* term : terms) {
    if (term->kind == Term::Kind::product) program.add_operand({.dtype = term->dtype});
  }
  std::vector<int> numbers;
  numbers.reserve(operands.size());
  for (const Access& operand : operands) numbers.push_back(program.add_operand(vector_operand(exprs, operand.view)));
  const std::set<const Term*> rounded = terms_to_round(terms, group.outputs);
  std::map<const Term*, Lanes> lanes;
  auto number = numbers.begin();
  for (const Term* term : terms) {
    std::vector<Lanes> inputs;
    for (const Term* operand : term->operands) inputs.push_back(lanes.at(operand));
    lanes[term] = !term->is_read()                      ? computed_lanes(program, *term, inputs)
                  : term->view.buffer == BufferId::none ? program.index(*number++)
                                                        : program.load(*number++);
    if (rounded.contains(term)) lanes[term] = cast(lanes[term], term->dtype);
  }
  for (const Output& output : group.outputs) {
    const auto reads_it = [&](const Term* load) { return load->view.is_same_as(output.view); };
    program.store(*number++, lanes.at(output.term), sums_lie_in_output || std::ranges::any_of(loads, reads_it));
  }
  return program;
}

void emit_step(PlanWriter& writer, const Group& group) {
  if (group.quantization) return writer.emit(make_quantizing_step(writer, group));
  Computation work(group);
  if (work.has(Term::Kind::padded)) return writer.emit(make_masked_step(writer, group, std::move(work)));
  if (work.has(Term::Kind::pick)) return writer.emit(make_picking_step(writer, group, std::move(work)));
  writer.emit(work.has(Term::Kind::product) ? make_matmul_step(writer, group, std::move(work))
                                            : make_vector_step(writer, group, std::move(work)));
}

StepKernel compile_kernel(PlanWriter& writer, const Group& group, const Computation& work, Step& step) {
  const ExprPool& exprs = writer.exprs;
  const lanes::Dataflow flow = lanes::finish_program(work.program(exprs, group));
  const std::vector<View::Dim>& dims = work.operands.back().view.dims;
  StepKernel code{compile_vector(flow, *writer.options.target,
                                 {.name = message("{} {}", writer.graph.name, name_of(writer.plan, step)),
                                  .max_rows = exprs.upper_bound(dims.end()[-2].extent),
                                  .max_columns = exprs.upper_bound(dims.back().extent)}),
                  {}};
  for (const Access& operand : work.operands) code.element_bytes.push_back(operand.view.element_bytes());
  step.arithmetic = {{static_cast<int>(work.operands.size()) - 1, count_float_operations(flow)}};
  return code;
}

Stride stride_class(const ExprPool& exprs, View::Dim dim) {
  if (exprs.is(dim.stride, 0)) return Stride::zero;
  return exprs.is(dim.stride, 1) ? Stride::unit : Stride::any;
}

VectorOperand vector_operand(const ExprPool& exprs, const View& view) {
  if (view.rank() < 2) return {view.dtype, Stride::any, Stride::any};
  return {view.dtype, stride_class(exprs, view.dims.end()[-2]), stride_class(exprs, view.dims.back())};
}

std::vector<View*> views_of(std::span<Access> operands) {
  std::vector<View*> views;
  for (Access& operand : operands) views.push_back(&operand.view);
  return views;
}

}  // namespace tilery::detail

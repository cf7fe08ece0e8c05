#include "jit/plan/registers.hpp"

#include <utility>

#include "jit/graph/walk.hpp"

namespace tilery::detail {

Registers::Registers(const Plan& plan, Code& code)
    : plan_(plan),
      exprs_(plan.graph->exprs),
      code_(code),
      of_expr_(exprs_.size(), none),
      of_buffer_(plan.buffers.size(), none) {
  code_.locations.emplace_back();
}

Instructions Registers::close_block() {
  OpenBlock closed = std::move(blocks_.back());
  blocks_.pop_back();
  for (const Expr e : closed.computed) of_expr_[index_of(e)] = none;
  return std::move(closed.instructions);
}

void Registers::set_location(Location where) {
  const Location last = code_.locations.back();
  if (where.file != last.file || where.line != last.line) code_.locations.push_back(where);
}

Register Registers::fresh() {
  code_.initial_registers.push_back(0);
  return static_cast<Register>(code_.initial_registers.size() - 1);
}

Register Registers::read(Register source, bool is_constant) {
  for (Captures& captures : captures_) {
    if (is_constant || source < captures.first_own) captures.registers.insert(source);
  }
  return source;
}

Register Registers::constant(std::int64_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value);
  if (is_new) code_.initial_registers[entry->second = fresh()] = value;
  return read(entry->second, true);
}

Register Registers::of(Expr e) {
  if (const std::optional<std::int64_t> value = exprs_.as_constant(e)) return constant(*value);
  if (!knows(e)) {
    const bool is_symbol = exprs_[e].kind == ExprKind::symbol;
    of_expr_[index_of(e)] = is_symbol ? fresh() : compute(e);
    if (!is_symbol) blocks_.back().computed.push_back(e);
  }
  return read(of_expr_[index_of(e)]);
}

Register Registers::of(BufferId buffer) {
  if (buffer == BufferId::none) return constant(0);
  if (plan_[buffer].kind == Buffer::Kind::literal) {
    return constant(reinterpret_cast<std::int64_t>(plan_[buffer].literal.data()));
  }
  Register& address = of_buffer_[index_of(buffer)];
  if (address == none) address = fresh();
  return read(address);
}

ViewCode Registers::of(const View& view) {
  ViewCode code{of(view.buffer), of(view.offset), view.element_bytes(), view.dtype, view.rank()};
  for (std::size_t dim = 0; dim < view.dims.size(); ++dim) {
    code.extents[dim] = of(view.dims[dim].extent);
    code.strides[dim] = of(view.dims[dim].stride);
  }
  return code;
}

Register Registers::emit_arithmetic(Instruction instruction) {
  instruction.result = fresh();
  instruction.entry = static_cast<std::int32_t>(code_.locations.size() - 1);
  emit(instruction);
  return instruction.result;
}

Register Registers::compute(Expr e) {
  const ExprNode& node = exprs_[e];
  if (node.kind != ExprKind::sum) {
    return emit_arithmetic({.opcode = Opcode::evaluate, .kind = node.kind, .a = of(node.a), .b = of(node.b)});
  }
  // Simplification reorders the terms, so only the total has to fit. The frame carries what a partial sum has too much
  // into the next instruction, and so nothing may be computed between them.
  for (const Linear::Term& term : node.sum.terms) of(term.atom);
  Register total = constant(node.sum.constant);
  for (const Linear::Term& term : node.sum.terms) {
    const ExprKind kind = &term == &node.sum.terms.back() ? ExprKind::sum : ExprKind::product;
    total = emit_arithmetic(
        {.opcode = Opcode::add_scaled, .kind = kind, .a = total, .b = of(term.atom), .c = constant(term.coefficient)});
  }
  return total;
}

}  // namespace tilery::detail

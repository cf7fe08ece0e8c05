#include "jit/lower/roundings.hpp"

#include "jit/vector/elementwise.hpp"

namespace tilery::detail {
namespace {

Sees what_it_sees(const Term& term) {
  if (!is_float(term.dtype)) return Sees::rounded_operands;
  return term.kind == Term::Kind::apply ? lane_op(term.word).traits.sees : Sees::promoted;
}

bool is_conversion(const Term& term) { return term.kind == Term::Kind::promote || term.kind == Term::Kind::cast; }
bool is_computed(const Term& term) { return term.kind == Term::Kind::apply || term.kind == Term::Kind::reduce; }
bool is_promoted(const Term& term) { return term.kind == Term::Kind::promote || term.kind == Term::Kind::constant; }

}  // namespace

std::set<const Term*> terms_to_round(std::span<const Term* const> terms, std::span<const Output> outputs) {
  std::set<const Term*> rounded;
  const auto look_at = [&](const Term* term, Sees sees) {
    const bool may_be_finer = is_computed(*term) || (sees == Sees::rounded_operands && is_promoted(*term));
    if (is_half(term->dtype) && may_be_finer) rounded.insert(term);
  };
  for (const Output& output : outputs) look_at(output.term, Sees::rounded_tensors);
  for (const Term* term : terms) {
    const Sees sees = what_it_sees(*term);
    if (sees == Sees::promoted) continue;
    for (const Term* operand : term->operands) {
      look_at(operand, sees);
      // Widening a half does not hide it.
      while (is_conversion(*operand)) look_at(operand = operand->operands[0], sees);
    }
  }
  return rounded;
}

}  // namespace tilery::detail

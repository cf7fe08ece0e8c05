#include "jit/lower/drift.hpp"

#include <algorithm>
#include <utility>

namespace tilery::detail {

Drift::Drift(ExprPool& exprs, Expr counter, std::set<Expr> inner)
    : exprs_(exprs), counter_(counter), inner_(std::move(inner)) {}

Drift::Reach Drift::reach_of(Expr e) {
  const auto [entry, is_new] = reaches_.try_emplace(e);
  if (!is_new) return entry->second;
  for (const Expr symbol : exprs_.symbols_in(e)) {
    entry->second.moves |= symbol == counter_;
    entry->second.is_inner |= inner_.contains(symbol);
  }
  return entry->second;
}

void Drift::watch(Expr e) {
  if (reach_of(e).moves) steady_.insert(e);
}

bool Drift::always_moves(Expr e) {
  std::vector<Linear::Term> terms = exprs_[e].sum.terms;
  std::erase_if(terms, [&](const Linear::Term& term) { return !reach_of(term.atom).moves; });
  return terms.size() == 1 && std::ranges::count(exprs_.factors_of(terms[0].atom), counter_) > 0;
}

bool Drift::hold(Expr e) {
  const Reach reach = reach_of(e);
  if (!reach.moves || steady_.contains(e)) return true;
  if (--fuel_ < 0 || always_moves(e)) return false;
  if (!reach.is_inner) {
    watch(e);
    return follow(e);
  }
  const ExprNode node = exprs_[e];
  if (node.kind != ExprKind::sum) return hold(node.a) && hold(node.b);
  return std::ranges::all_of(node.sum.terms, [&](const Linear::Term& term) { return hold(term.atom); });
}

bool Drift::follow(Expr e) {
  if (e == counter_ || !reach_of(e).moves || followed_.contains(e)) return true;
  if (--fuel_ < 0) return false;
  followed_.insert(e);
  const ExprNode node = exprs_[e];
  if (node.kind == ExprKind::sum) {
    return std::ranges::all_of(node.sum.terms, [&](const Linear::Term& term) { return follow(term.atom); });
  }
  if (!follow(node.a) || !follow(node.b)) return false;
  // A tie counts for the side that stands still, so that a last tile which is whole stays with the others.
  const auto [still, other] = reach_of(node.a).moves ? std::pair(node.b, node.a) : std::pair(node.a, node.b);
  switch (node.kind) {
    case ExprKind::product: return hold(always_moves(still) ? other : still);
    case ExprKind::floor_div:
    case ExprKind::mod: watch(exprs_.floor_div(node.a, node.b)); return hold(node.b);
    case ExprKind::min: watch(exprs_.less_equal(still, other)); break;
    case ExprKind::max: watch(exprs_.less_equal(other, still)); break;
    case ExprKind::equal: watch(exprs_.less_equal(node.b, node.a)); [[fallthrough]];
    default: watch(exprs_.less_equal(node.a, node.b)); break;
  }
  return true;
}

Expr Drift::measured_slope(Expr moving) {
  const auto known = std::ranges::find(slopes_, moving, &Batch::Slope::of);
  if (known != slopes_.end()) return known->symbol;
  slopes_.push_back({moving, exprs_.symbol("slope")});
  return slopes_.back().symbol;
}

std::optional<Expr> Drift::slope_of(const View& view) {
  for (const View::Dim& dim : view.dims) {
    if (!hold(dim.extent) || !hold(dim.stride)) return std::nullopt;
  }
  const ExprNode offset = exprs_[view.offset];
  Linear moving;
  for (const Linear::Term& term : offset.sum.terms) {
    const Reach reach = reach_of(term.atom);
    if (!(reach.is_inner ? hold(term.atom) : follow(term.atom))) return std::nullopt;
    if (reach.moves && !reach.is_inner) moving.terms.push_back(term);
  }
  if (moving.terms.empty()) return exprs_.constant(0);
  // No check bounds an index. Computing it at both ends of a batch finds any overflow.
  if (view.buffer == BufferId::none && (offset.range.low < -0x1p63L || offset.range.high >= 0x1p63L)) {
    return reach_of(view.offset).is_inner ? std::nullopt : std::optional(measured_slope(view.offset));
  }
  if (moving.terms.size() == 1 && moving.terms[0].atom == counter_) return exprs_.constant(moving.terms[0].coefficient);
  return measured_slope(exprs_.from_sum(std::move(moving)));
}

}  // namespace tilery::detail

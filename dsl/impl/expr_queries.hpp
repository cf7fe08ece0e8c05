// Answers questions about integer expressions.
#pragma once

#include <algorithm>
#include <set>

#include "expr.hpp"

namespace tilery::detail {

TILERY_INLINE std::optional<std::int64_t> ExprPool::as_constant(Expr e) const {
  const Linear& sum = (*this)[e].sum;
  return sum.terms.empty() ? std::optional(sum.constant) : std::nullopt;
}

TILERY_INLINE std::optional<std::int64_t> ExprPool::upper_bound(Expr e) const {
  if (const std::optional<std::int64_t> value = as_constant(e)) return value;
  const long double high = (*this)[e].range.high;
  return std::fabs(high) < 0x1p31L ? std::optional(static_cast<std::int64_t>(high)) : std::nullopt;
}

TILERY_INLINE bool ExprPool::proves_less_equal(Expr a, Expr b) {
  if (a == b || (*this)[a].range.high <= (*this)[b].range.low) return true;
  const std::optional<Linear> gap = add_scaled((*this)[b].sum, -1, (*this)[a].sum);
  int fuel = 64;  // Each min and max doubles the cases, and a failed proof only costs a check at run time.
  return gap && proves_non_negative(*gap, fuel);
}

// Replaces the newest atom by a bound on it in terms of older ones, until the ranges alone decide.
TILERY_INLINE bool ExprPool::proves_non_negative(const Linear& sum, int& fuel) {
  const Range range = range_of(sum);
  if (range.low >= 0) return true;
  if (range.high < 0 || --fuel < 0 || sum.terms.size() > 3 * most_open_terms) return false;

  const Linear::Term term = sum.terms.back();
  Linear rest = sum;
  rest.terms.pop_back();
  const bool needs_low = term.coefficient > 0;
  const auto holds_with = [&](Expr stand_in) {
    const std::optional<Linear> weaker = add_scaled(rest, term.coefficient, (*this)[stand_in].sum);
    return weaker && proves_non_negative(*weaker, fuel);
  };
  const ExprKind kind = (*this)[term.atom].kind;
  const Expr a = (*this)[term.atom].a, b = (*this)[term.atom].b;

  if (kind == ExprKind::min || kind == ExprKind::max) {
    if (a == b) return holds_with(a);
    const bool needs_both = needs_low == (kind == ExprKind::min);
    return needs_both ? holds_with(a) && holds_with(b) : holds_with(a) || holds_with(b);
  }
  if (const std::int64_t c = kind == ExprKind::floor_div ? as_constant(b).value_or(0) : 0; c > 0) {
    // a - (c - 1) <= c * (a / c) <= a, and among integers sum >= 0 is the same as c * sum + c - 1 >= 0.
    std::optional<Linear> scaled = add_scaled({.constant = c - 1}, c, rest);
    if (scaled) scaled = add_scaled(*scaled, term.coefficient, (*this)[a].sum);
    if (scaled && needs_low) scaled = add_scaled(*scaled, term.coefficient, {.constant = 1 - c});
    return scaled && proves_non_negative(*scaled, fuel);
  }
  std::vector<Expr> factors = factors_of(term.atom);
  const auto is_counter = [&](Expr e) { return (*this)[e].kind == ExprKind::symbol && (*this)[e].a != Expr::none; };
  const auto counter = std::find_if(factors.begin(), factors.end(), is_counter);
  const auto is_natural = [&](Expr e) { return (*this)[e].range.low >= 0; };
  if (!needs_low && counter != factors.end() && std::all_of(factors.begin(), factors.end(), is_natural)) {
    *counter = add((*this)[*counter].a, constant(-1));
    return holds_with(product(factors));
  }
  const long double limit = needs_low ? (*this)[term.atom].range.low : (*this)[term.atom].range.high;
  return std::fabs(limit) < 0x1p62L && holds_with(constant(static_cast<std::int64_t>(limit)));
}

TILERY_INLINE std::vector<Expr> ExprPool::symbols_in(Expr e) const {
  std::vector<Expr> symbols, pending = {e};
  std::set<Expr> seen;
  while (!pending.empty()) {
    const Expr next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    const ExprNode& node = (*this)[next];
    if (node.kind == ExprKind::symbol) {
      symbols.push_back(next);
    } else if (node.kind == ExprKind::sum) {
      for (const Linear::Term& term : node.sum.terms) pending.push_back(term.atom);
    } else {
      pending.insert(pending.end(), {node.a, node.b});
    }
  }
  return symbols;
}

TILERY_INLINE std::string ExprPool::text(Expr e, int depth) const {
  const ExprNode& node = (*this)[e];
  if (node.kind == ExprKind::symbol) return node.name;
  if (node.sum.terms.empty()) return to_text(node.sum.constant);
  if (depth == 0) return "...";
  const auto part = [&](Expr operand) { return text(operand, depth - 1); };
  const auto factor = [&](Expr operand) {
    const bool is_sum = (*this)[operand].kind == ExprKind::sum && !as_constant(operand);
    return is_sum ? message("({})", part(operand)) : part(operand);
  };
  switch (node.kind) {
    case ExprKind::product: return message("{} * {}", factor(node.a), factor(node.b));
    case ExprKind::floor_div: return message("({} / {})", factor(node.a), factor(node.b));
    case ExprKind::mod: return message("({} % {})", factor(node.a), factor(node.b));
    case ExprKind::min: return message("min({}, {})", part(node.a), part(node.b));
    case ExprKind::max: return node.a == node.b ? factor(node.a) : message("max({}, {})", part(node.a), part(node.b));
    case ExprKind::less_equal: return message("({} <= {})", part(node.a), part(node.b));
    case ExprKind::equal: return message("({} == {})", part(node.a), part(node.b));
    default: break;
  }
  std::string out;
  const auto append = [&](std::int64_t coefficient, const std::string& name) {
    const std::string digits = to_text(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (!out.empty() || coefficient < 0) out += out.empty() ? "-" : coefficient < 0 ? " - " : " + ";
    out += name.empty() ? digits : digits == "1" ? name : digits + " * " + name;
  };
  for (const auto [atom, coefficient] : node.sum.terms) append(coefficient, part(atom));
  if (node.sum.constant != 0) append(node.sum.constant, "");
  return out;
}

}  // namespace tilery::detail

#include "tests/random/situations.hpp"

#include <algorithm>
#include <utility>

namespace tilery::fuzz {

using detail::Expr;
using detail::ExprKind;

Expr expr_of(const Int& n) { return detail::Trace::current({}).read_int(n.binding(), {}).valid; }

bool Situations::is_new(Expr e) const {
  return trace_.builder.exprs[e].kind == ExprKind::symbol && !fixed_.contains(e) && !all[0].contains(e);
}

void Situations::fix(const Int& n, std::int64_t value) {
  if (is_new(expr_of(n))) fixed_[expr_of(n)] = value;
}

void Situations::add_each(const Int& n, const Int& count) {
  const Expr symbol = expr_of(n);
  if (!is_new(symbol)) return;
  for (Values& values : std::exchange(all, {})) {
    for (std::int64_t i = std::max<std::int64_t>(value_of(expr_of(count), values), 1); i-- > 0;) {
      all.emplace_back(values)[symbol] = i;
    }
  }
}

void Situations::add_equal(const Int& n, const Int& value) {
  if (!is_new(expr_of(n))) return;
  for (Values& values : all) values[expr_of(n)] = value_of(expr_of(value), values);
}

std::int64_t Situations::value_of(Expr e, const Values& values) const {
  const detail::ExprNode& node = trace_.builder.exprs[e];
  if (node.kind == ExprKind::symbol) return (fixed_.contains(e) ? fixed_ : values).at(e);
  if (node.kind != ExprKind::sum)
    return evaluate(node.kind, value_of(node.a, values), value_of(node.b, values)).value();
  auto total = static_cast<std::uint64_t>(node.sum.constant);  // A partial sum may wrap.
  for (const auto [atom, coefficient] : node.sum.terms)
    total += static_cast<std::uint64_t>(coefficient) * value_of(atom, values);
  return static_cast<std::int64_t>(total);
}

std::int64_t Situations::least(const Int& n) const {
  const Expr e = expr_of(n);
  std::int64_t low = INT64_MAX;
  for (const Values& values : all) low = std::min(low, value_of(e, values));
  return low;
}

std::int64_t Situations::most(const Int& n) const {
  const Expr e = expr_of(n);
  std::int64_t high = INT64_MIN;
  for (const Values& values : all) high = std::max(high, value_of(e, values));
  return high;
}

bool Situations::are_equal(const Int& a, const Int& b) const {
  const Expr first = expr_of(a), second = expr_of(b);
  return first == second || std::ranges::all_of(all, [&](const Values& values) {
           return value_of(first, values) == value_of(second, values);
         });
}

bool Situations::follows_from_arguments(const Int& n) const {
  const std::vector<Expr> symbols = trace_.builder.exprs.symbols_in(expr_of(n));
  return std::ranges::all_of(symbols, [&](Expr symbol) { return fixed_.contains(symbol); });
}

}  // namespace tilery::fuzz

#pragma once

#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dsl/expr.hpp"

namespace tilery::detail {

/// Tells whether expressions hold a symbol of some sort. It remembers its answers, so a chain of expressions that are
/// built on each other is walked once, not once for each link. A symbol must keep its sort once it has been met.
class SymbolSearch {
 public:
  SymbolSearch(const ExprPool& exprs, std::function<bool(Expr)> is_wanted)
      : exprs_(exprs), is_wanted_(std::move(is_wanted)) {}

  [[nodiscard]] bool finds_in(Expr whole) {
    for (std::vector<Expr> pending = {whole}; !pending.empty();) {
      const Expr e = pending.back();
      const ExprNode& node = exprs_[e];
      const std::size_t waiting = pending.size();
      bool found = node.kind == ExprKind::symbol && is_wanted_(e);
      const auto look_in = [&](Expr part) {
        const auto answer = answers_.find(part);
        answer != answers_.end() ? void(found |= answer->second) : pending.push_back(part);
      };
      if (node.kind == ExprKind::sum) {
        for (const Linear::Term& term : node.sum.terms) look_in(term.atom);
      } else if (node.kind != ExprKind::symbol) {
        for (const Expr operand : {node.a, node.b}) look_in(operand);
      }
      if (pending.size() > waiting) continue;
      answers_[e] = found;
      pending.pop_back();
    }
    return answers_[whole];
  }

 private:
  const ExprPool& exprs_;
  std::function<bool(Expr)> is_wanted_;
  std::unordered_map<Expr, bool> answers_;
};

}  // namespace tilery::detail

#include "jit/explain/condition_text.hpp"

#include "dsl/error.hpp"

namespace tilery::detail {
namespace {

/// Expressions share their parts, so the whole text of one could be far longer than its pool.
constexpr int condition_depth = 6;

class ConditionPrinter {
 public:
  explicit ConditionPrinter(const ExprPool& exprs) : exprs_(exprs) {}

  /// Says that `truth` is 1 if `holds`, and otherwise that it is 0. `outer` is the connective that it stands in.
  [[nodiscard]] std::string text(Expr truth, bool holds, std::string_view outer, int depth) const {
    if (const auto known = exprs_.as_constant(truth)) return (*known != 0) == holds ? "true" : "false";
    if (depth == 0) return "...";
    const ExprNode& node = exprs_[truth];
    if (is_negation(node)) return text(node.sum.terms[0].atom, !holds, outer, depth);
    if (node.kind == ExprKind::equal) {
      return holds ? comparison(node.a, "==", node.b, "==") : comparison(node.a, "!=", node.b, "!=");
    }
    if (node.kind == ExprKind::less_equal) {
      return holds ? comparison(node.a, "<=", node.b, ">=") : comparison(node.b, "<", node.a, ">");
    }
    if ((node.kind == ExprKind::min || node.kind == ExprKind::max) && is_truth(node.a) && is_truth(node.b)) {
      const std::string_view connective = (node.kind == ExprKind::min) == holds ? "&&" : "||";
      const std::string both = message("{} {} {}", text(node.a, holds, connective, depth - 1), connective,
                                       text(node.b, holds, connective, depth - 1));
      return outer.empty() || outer == connective ? both : "(" + both + ")";
    }
    return message("{} {} 0", operand(truth), holds ? "!=" : "==");
  }

 private:
  [[nodiscard]] bool is_truth(Expr e) const { return exprs_[e].range.low >= 0 && exprs_[e].range.high <= 1; }

  [[nodiscard]] bool is_negation(const ExprNode& node) const {
    const std::vector<Linear::Term>& terms = node.sum.terms;
    return node.sum.constant == 1 && terms.size() == 1 && terms[0].coefficient == -1 && is_truth(terms[0].atom);
  }

  /// `a relation b`, or `b mirrored a` so that a constant stands last.
  [[nodiscard]] std::string comparison(Expr a, std::string_view relation, Expr b, std::string_view mirrored) const {
    if (exprs_.as_constant(a)) return message("{} {} {}", operand(b), mirrored, operand(a));
    return message("{} {} {}", operand(a), relation, operand(b));
  }

  /// A quotient or remainder needs no brackets beside a comparison.
  [[nodiscard]] std::string operand(Expr e) const {
    const std::string whole = exprs_.text(e, condition_depth);
    const bool divides = exprs_[e].kind == ExprKind::floor_div || exprs_[e].kind == ExprKind::mod;
    return divides ? whole.substr(1, whole.size() - 2) : whole;
  }

  const ExprPool& exprs_;
};

}  // namespace

std::string condition_text(const ExprPool& exprs, Expr truth) {
  return ConditionPrinter(exprs).text(truth, true, "", condition_depth);
}

}  // namespace tilery::detail

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tilery::detail {

/// An integer expression of an `ExprPool`. Equal ids mean equal values.
enum class Expr : std::int32_t { none = -1 };

enum class ExprKind : std::uint8_t { sum, symbol, product, floor_div, mod, min, max, less_equal, equal };

/// `constant + Σ coefficient * atom`, sorted by atom. An atom is any expression but a sum.
struct Linear {
  struct Term {
    Expr atom;
    std::int64_t coefficient;
  };
  std::int64_t constant = 0;
  std::vector<Term> terms{};
};

/// What a value can be. A `long double` holds every 64-bit integer, and the infinities too.
struct Range {
  long double low = -__builtin_huge_vall();
  long double high = __builtin_huge_vall();
};

struct ExprNode {
  ExprKind kind = ExprKind::sum;
  Linear sum{};         ///< The expression as a sum. A constant has no terms, and an atom has itself.
  Expr a = Expr::none;  ///< The operands. For a loop's counter, `a` is the trip count.
  Expr b = Expr::none;
  Range range{};
  std::string name{};  ///< Of a symbol, for printing only.
};

constexpr std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  return a / b - static_cast<std::int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

constexpr std::int64_t floor_remainder(std::int64_t a, std::int64_t b) {
  const std::int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// The value of an operation other than a sum or symbol, or nothing on overflow.
[[nodiscard]] std::optional<std::int64_t> evaluate(ExprKind kind, std::int64_t a, std::int64_t b);

/// The integer expressions of one graph, simplified and shared as they are built.
///
/// An expression is pure and has no place in the program: it may be computed wherever its symbols have values. So a
/// division by zero gives 0 here, and is refused by a check that stands at the user's line. Truth values are 0 and 1.
/// An overflow among constants throws an `Error`.
class ExprPool {
 public:
  [[nodiscard]] const ExprNode& operator[](Expr e) const { return nodes_[static_cast<std::size_t>(e)]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }

  Expr constant(std::int64_t value);
  Expr symbol(std::string name, Range range = {});
  /// A symbol that runs over [0, trips).
  Expr counter(std::string name, Expr trips);

  Expr add(Expr a, Expr b);
  Expr sub(Expr a, Expr b);
  Expr mul(Expr a, Expr b);
  Expr floor_div(Expr a, Expr b);
  Expr ceil_div(Expr a, Expr b);
  Expr mod(Expr a, Expr b);
  Expr min(Expr a, Expr b);
  Expr max(Expr a, Expr b);
  Expr less_equal(Expr a, Expr b);
  Expr less(Expr a, Expr b);
  Expr equal(Expr a, Expr b);
  Expr negate(Expr truth);
  Expr non_negative(Expr a) { return less_equal(constant(0), a); }
  Expr at_least_zero(Expr a) { return max(a, constant(0)); }
  Expr product(const std::vector<Expr>& factors);
  Expr from_sum(Linear sum);

  [[nodiscard]] std::optional<std::int64_t> as_constant(Expr e) const;
  [[nodiscard]] bool is(Expr e, std::int64_t value) const { return as_constant(e) == value; }
  /// A constant that `e` never exceeds, if one is known and is small enough to size memory by.
  [[nodiscard]] std::optional<std::int64_t> upper_bound(Expr e) const;
  /// True only if `a <= b` holds wherever both can be computed. False means "not known".
  [[nodiscard]] bool proves_less_equal(Expr a, Expr b);

  [[nodiscard]] std::vector<Expr> factors_of(Expr atom) const;
  [[nodiscard]] std::vector<Expr> symbols_in(Expr e) const;
  [[nodiscard]] std::string text(Expr e, int depth = 8) const;

 private:
  /// A longer sum counts as one atom in further sums, so that adding to it again and again takes linear time.
  static constexpr std::size_t most_open_terms = 32;

  Expr push(ExprNode node);
  Expr atom(ExprKind kind, Expr a, Expr b, Range range);
  Expr sealed(Expr e);
  Expr combine(Expr a, std::int64_t factor, Expr b);
  Expr multiply_atoms(Expr a, Expr b);
  std::optional<Expr> fold(ExprKind kind, Expr a, Expr b);
  [[nodiscard]] Range range_of(const Linear& sum) const;
  bool proves_non_negative(const Linear& sum, int& fuel);

  std::vector<ExprNode> nodes_;
  std::map<std::vector<std::int64_t>, Expr> known_;
};

}  // namespace tilery::detail

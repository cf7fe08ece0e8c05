// Builds and simplifies integer expressions.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "../error.hpp"
#include "../expr.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// `a + factor * b`, or nothing on overflow.
inline std::optional<Linear> add_scaled(const Linear& a, std::int64_t factor, const Linear& b) {
  bool overflow = false;
  const auto step = [&](std::int64_t x, std::int64_t y) {
    const auto exact = __extension__ static_cast<__int128>(factor) * y + x;
    overflow |= exact != static_cast<std::int64_t>(exact);
    return static_cast<std::int64_t>(exact);
  };
  Linear sum{.constant = step(a.constant, b.constant)};
  auto left = a.terms.begin();
  for (const Linear::Term& right : b.terms) {
    for (; left != a.terms.end() && left->atom < right.atom; ++left) sum.terms.push_back(*left);
    const bool shared = left != a.terms.end() && left->atom == right.atom;
    const std::int64_t coefficient = step(shared ? (left++)->coefficient : 0, right.coefficient);
    if (coefficient != 0) sum.terms.push_back({right.atom, coefficient});
  }
  sum.terms.insert(sum.terms.end(), left, a.terms.end());
  return overflow ? std::nullopt : std::optional(std::move(sum));
}

inline Range multiply(Range a, Range b) {
  const auto times = [](long double x, long double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

/// Splits `sum` into `divisor * first + second`, where no coefficient of `second` is a multiple of `divisor`.
inline std::pair<Linear, Linear> split_multiples(const Linear& sum, std::int64_t divisor) {
  Linear whole{.constant = floor_quotient(sum.constant, divisor)};
  Linear rest{.constant = floor_remainder(sum.constant, divisor)};
  for (const auto [atom, coefficient] : sum.terms) {
    if (coefficient % divisor == 0) {
      whole.terms.push_back({atom, coefficient / divisor});
    } else {
      rest.terms.push_back({atom, coefficient});
    }
  }
  return {whole, rest};
}

TILERY_INLINE std::optional<std::int64_t> evaluate(ExprKind kind, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  switch (kind) {
    case ExprKind::product: return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case ExprKind::floor_div:
      if (b == -1 && a == std::numeric_limits<std::int64_t>::min()) return std::nullopt;
      return b == 0 ? 0 : floor_quotient(a, b);
    case ExprKind::mod: return b == 0 ? 0 : floor_remainder(a, b);
    case ExprKind::min: return std::min(a, b);
    case ExprKind::max: return std::max(a, b);
    case ExprKind::less_equal: return a <= b;
    default: return a == b;
  }
}

TILERY_INLINE Expr ExprPool::push(ExprNode node) {
  const auto id = static_cast<Expr>(nodes_.size());
  if (node.kind != ExprKind::sum) node.sum.terms = {{id, 1}};
  nodes_.push_back(std::move(node));
  return id;
}

TILERY_INLINE Expr ExprPool::atom(ExprKind kind, Expr a, Expr b, Range range) {
  if (range.low == range.high && std::fabs(range.low) < 0x1p62L) return constant(static_cast<std::int64_t>(range.low));
  const auto [entry, is_new] = known_.try_emplace(
      {static_cast<std::int64_t>(kind), static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)}, Expr::none);
  if (is_new) entry->second = push({.kind = kind, .a = a, .b = b, .range = range});
  return entry->second;
}

TILERY_INLINE Expr ExprPool::from_sum(Linear sum) {
  if (sum.constant == 0 && sum.terms.size() == 1 && sum.terms[0].coefficient == 1) return sum.terms[0].atom;
  std::vector<std::int64_t> key = {static_cast<std::int64_t>(ExprKind::sum), sum.constant};
  for (const auto [atom, coefficient] : sum.terms) key.insert(key.end(), {static_cast<int>(atom), coefficient});
  const auto [entry, is_new] = known_.try_emplace(std::move(key), Expr::none);
  if (is_new) {
    const Range range = range_of(sum);
    entry->second = push({.sum = std::move(sum), .range = range});
  }
  return entry->second;
}

TILERY_INLINE Range ExprPool::range_of(const Linear& sum) const {
  const auto exactly = [](std::int64_t n) { return Range{static_cast<long double>(n), static_cast<long double>(n)}; };
  Range total = exactly(sum.constant);
  for (const auto [atom, coefficient] : sum.terms) {
    const Range term = multiply((*this)[atom].range, exactly(coefficient));
    total = {total.low + term.low, total.high + term.high};
  }
  return total;
}

TILERY_INLINE Expr ExprPool::constant(std::int64_t value) { return from_sum({.constant = value}); }

TILERY_INLINE Expr ExprPool::symbol(std::string name, Range range) {
  return push({.kind = ExprKind::symbol, .range = range, .name = std::move(name)});
}

TILERY_INLINE Expr ExprPool::counter(std::string name, Expr trips) {
  const Range range{0, std::max((*this)[trips].range.high - 1, 0.0L)};
  return push({.kind = ExprKind::symbol, .a = trips, .range = range, .name = std::move(name)});
}

// max(e, e) is an atom that every reader of expressions knows already.
TILERY_INLINE Expr ExprPool::sealed(Expr e) {
  return (*this)[e].sum.terms.size() > most_open_terms ? atom(ExprKind::max, e, e, (*this)[e].range) : e;
}

TILERY_INLINE Expr ExprPool::combine(Expr a, std::int64_t factor, Expr b) {
  std::optional<Linear> sum = add_scaled((*this)[a].sum, factor, (*this)[b].sum);
  // Terms get their chance to cancel first. So (a + b) - a is b, whether or not `a` was sealed for the inner sum.
  if (sum && sum->terms.size() > most_open_terms) {
    const Expr first = sealed(a), second = sealed(b);
    sum = add_scaled((*this)[first].sum, factor, (*this)[second].sum);
  }
  if (!sum) throw Error(Error::Kind::overflow, {}, "Int overflow in {} + {} * {}", text(a), factor, text(b));
  return from_sum(std::move(*sum));
}

TILERY_INLINE std::optional<Expr> ExprPool::fold(ExprKind kind, Expr a, Expr b) {
  const std::optional<std::int64_t> x = as_constant(a), y = as_constant(b);
  if (!x || !y) return std::nullopt;
  const std::optional<std::int64_t> result = evaluate(kind, *x, *y);
  if (!result)
    throw Error(Error::Kind::overflow, {}, "Int overflow in {} {} {}", *x, kind == ExprKind::product ? "*" : "/", *y);
  return constant(*result);
}

TILERY_INLINE Expr ExprPool::add(Expr a, Expr b) { return combine(a, 1, b); }

TILERY_INLINE Expr ExprPool::sub(Expr a, Expr b) {
  // The length of a tile, min(i + 64, n) - i, becomes min(64, n - i), which shows its bound.
  const Expr difference = combine(a, -1, b);
  if (as_constant(b)) return difference;
  const Linear sum = (*this)[difference].sum;
  for (const auto [atom, coefficient] : sum.terms) {
    if (coefficient != 1 || (*this)[atom].kind != ExprKind::min) continue;
    const std::optional<Linear> rest = add_scaled(sum, -1, (*this)[atom].sum);
    if (!rest || rest->terms.empty()) break;
    const std::optional<Linear> left = add_scaled(*rest, 1, (*this)[(*this)[atom].a].sum);
    const std::optional<Linear> right = add_scaled(*rest, 1, (*this)[(*this)[atom].b].sum);
    if (left && right && (left->terms.empty() || right->terms.empty())) return min(from_sum(*left), from_sum(*right));
  }
  return difference;
}

TILERY_INLINE std::vector<Expr> ExprPool::factors_of(Expr atom) const {
  std::vector<Expr> factors;
  for (; (*this)[atom].kind == ExprKind::product; atom = (*this)[atom].a) factors.push_back((*this)[atom].b);
  factors.push_back(atom);
  return factors;
}

TILERY_INLINE Expr ExprPool::multiply_atoms(Expr a, Expr b) {
  std::vector<Expr> factors = factors_of(a);
  const std::vector<Expr> more = factors_of(b);
  if (factors.size() + more.size() > 16) {  // Repeated squaring would double the list each time.
    return atom(ExprKind::product, a, b, multiply((*this)[a].range, (*this)[b].range));
  }
  factors.insert(factors.end(), more.begin(), more.end());
  std::sort(factors.begin(), factors.end());
  Expr result = factors[0];
  for (std::size_t i = 1; i < factors.size(); ++i) {
    result = atom(ExprKind::product, result, factors[i], multiply((*this)[result].range, (*this)[factors[i]].range));
  }
  return result;
}

TILERY_INLINE Expr ExprPool::mul(Expr a, Expr b) {
  if (const std::optional<Expr> folded = fold(ExprKind::product, a, b)) return *folded;
  const Expr zero = constant(0);
  if (const std::optional<std::int64_t> factor = as_constant(a)) return combine(zero, *factor, b);
  if (const std::optional<std::int64_t> factor = as_constant(b)) return combine(zero, *factor, a);

  // Multiplying out gives equal polynomials one id, which is how dense strides are recognised. It is skipped where
  // the terms would be many, or could overflow though their sum does not.
  const Linear left = (*this)[a].sum, right = (*this)[b].sum;
  const auto is_large = [](std::int64_t n) { return n > 1 << 24 || n < -(1 << 24); };
  if (left.terms.size() * right.terms.size() > 8 || is_large(left.constant) || is_large(right.constant)) {
    return multiply_atoms(a, b);
  }
  Expr total = combine(zero, left.constant, b);
  for (const Linear::Term& x : left.terms) {
    Expr row = combine(zero, right.constant, x.atom);
    for (const Linear::Term& y : right.terms) row = combine(row, y.coefficient, multiply_atoms(x.atom, y.atom));
    total = combine(total, x.coefficient, row);
  }
  return total;
}

TILERY_INLINE Expr ExprPool::product(const std::vector<Expr>& factors) {
  Expr total = constant(1);
  for (const Expr factor : factors) total = mul(total, factor);
  return total;
}

TILERY_INLINE Expr ExprPool::floor_div(Expr a, Expr b) {
  if (const std::optional<Expr> folded = fold(ExprKind::floor_div, a, b)) return *folded;
  const std::int64_t divisor = as_constant(b).value_or(0);
  if (divisor <= 0) {
    const bool shrinks = (*this)[a].range.low >= 0 && (*this)[b].range.low >= 0;
    return atom(ExprKind::floor_div, a, b, shrinks ? Range{0, (*this)[a].range.high} : Range{});
  }
  const auto [whole, rest] = split_multiples((*this)[a].sum, divisor);
  const Range range = range_of(rest);
  const Range quotient{std::floor(range.low / divisor), std::floor(range.high / divisor)};
  return add(from_sum(whole), atom(ExprKind::floor_div, from_sum(rest), b, quotient));
}

TILERY_INLINE Expr ExprPool::ceil_div(Expr a, Expr b) {
  const std::int64_t divisor = as_constant(b).value_or(0);
  if (divisor > 0 && (*this)[a].range.low >= 0) return add(floor_div(sub(a, constant(1)), b), constant(1));
  return sub(constant(0), floor_div(sub(constant(0), a), b));
}

TILERY_INLINE Expr ExprPool::mod(Expr a, Expr b) {
  if (const std::optional<Expr> folded = fold(ExprKind::mod, a, b)) return *folded;
  const Range divisors = (*this)[b].range;
  const Range range{std::min(divisors.low + 1, 0.0L), std::max(divisors.high - 1, 0.0L)};
  const std::int64_t divisor = as_constant(b).value_or(0);
  if (divisor <= 0) return atom(ExprKind::mod, a, b, range);
  const Expr rest = from_sum(split_multiples((*this)[a].sum, divisor).second);
  const bool in_range = (*this)[rest].range.low >= 0 && (*this)[rest].range.high < divisor;
  return in_range ? rest : atom(ExprKind::mod, rest, b, range);
}

TILERY_INLINE Expr ExprPool::min(Expr a, Expr b) {
  if (proves_less_equal(a, b)) return a;
  if (proves_less_equal(b, a)) return b;
  const Range x = (*this)[a].range, y = (*this)[b].range;
  Range range{std::min(x.low, y.low), std::min(x.high, y.high)};
  // A tail's length is not negative, but only its loop's bounds show that. Products of lengths need to know.
  const Expr zero = constant(0);
  if (range.low < 0 && proves_less_equal(zero, a) && proves_less_equal(zero, b)) range.low = 0;
  return atom(ExprKind::min, std::min(a, b), std::max(a, b), range);
}

TILERY_INLINE Expr ExprPool::max(Expr a, Expr b) {
  if (proves_less_equal(b, a)) return a;
  if (proves_less_equal(a, b)) return b;
  const Range x = (*this)[a].range, y = (*this)[b].range;
  return atom(ExprKind::max, std::min(a, b), std::max(a, b), {std::max(x.low, y.low), std::max(x.high, y.high)});
}

TILERY_INLINE Expr ExprPool::less_equal(Expr a, Expr b) {
  if (proves_less_equal(a, b)) return constant(1);
  if ((*this)[a].range.low > (*this)[b].range.high) return constant(0);
  const std::optional<Linear> gap = add_scaled((*this)[b].sum, -1, (*this)[a].sum);
  return gap && gap->terms.empty() ? constant(0) : atom(ExprKind::less_equal, a, b, {0, 1});
}

TILERY_INLINE Expr ExprPool::less(Expr a, Expr b) {
  const bool can_step = (*this)[a].sum.constant < std::numeric_limits<std::int64_t>::max();
  return can_step && proves_less_equal(add(a, constant(1)), b) ? constant(1) : negate(less_equal(b, a));
}

TILERY_INLINE Expr ExprPool::equal(Expr a, Expr b) {
  if (a == b) return constant(1);
  const Expr below = less_equal(a, b), above = less_equal(b, a);
  if (is(below, 0) || is(above, 0)) return constant(0);
  if (is(below, 1) && is(above, 1)) return constant(1);
  return atom(ExprKind::equal, std::min(a, b), std::max(a, b), {0, 1});
}

TILERY_INLINE Expr ExprPool::negate(Expr truth) { return combine(constant(1), -1, truth); }

}  // namespace tilery::detail

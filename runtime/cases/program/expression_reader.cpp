#include "runtime/cases/program/expression_reader.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "jit/support/text_cursor.hpp"
#include "runtime/cases/program/format.hpp"

namespace tilery::detail {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Recursive descent, with a function for each level of precedence.
class ExpressionReader : TextCursor {
 public:
  ExpressionReader(std::string_view text, const Names<Extent>& names, Builder& builder, Location where)
      : TextCursor{text, " "}, text_(text), names_(names), builder_(builder), exprs_(builder.exprs), where_(where) {}

  Expr read() {
    const Expr whole = comparison();
    if (!is_at_end()) fail("an operator");
    return whole;
  }

 private:
  Expr comparison() {
    const Expr left = sum();
    if (take("<=")) return exprs_.less_equal(left, sum());
    if (take(">=")) return exprs_.less_equal(sum(), left);
    if (take("==")) return exprs_.equal(left, sum());
    if (take("!=")) return exprs_.negate(exprs_.equal(left, sum()));
    if (take("<")) return exprs_.less(left, sum());
    if (take(">")) return exprs_.less(sum(), left);
    return left;
  }

  Expr sum() {
    Expr total = product();
    std::set<Expr> added;  // The pool makes one term of a long sum, so it cannot do the counting.
    for (Expr next = total;;) {
      for (const Linear::Term& term : exprs_[next].sum.terms) added.insert(term.atom);
      if (added.size() > max_expression_terms) {
        throw Error("a sum has more than {} terms, which is the limit", max_expression_terms);
      }
      const bool adds = take("+");
      if (!adds && !take("-")) return total;
      next = adds ? product() : negative(product());
      total = exprs_.add(total, next);
    }
  }

  Expr product() {
    for (Expr total = factor();;) {
      if (take("*")) {
        total = exprs_.mul(total, factor());
      } else if (take("/")) {
        total = exprs_.floor_div(total, divisor());
      } else if (take("%")) {
        total = exprs_.mod(total, divisor());
      } else {
        return total;
      }
    }
  }

  Expr divisor() {
    const Expr value = factor();
    builder_.require(exprs_.negate(exprs_.equal(value, exprs_.constant(0))), where_, "an integer is divided by zero");
    return value;
  }

  Expr factor() {
    if (++depth_ > max_expression_nesting) {
      throw Error("an expression nests deeper than the limit of {} levels", max_expression_nesting);
    }
    skip_spaces();
    const std::size_t sign = rest.starts_with('-') ? 1 : 0;
    const Expr value = rest.size() > sign && is_digit(rest[sign]) ? number()
                       : take("-")                                ? negative(factor())
                       : take("(")                                ? up_to(")")
                                                                  : name_or_call();
    --depth_;
    return value;
  }

  Expr number() {
    const std::optional<std::int64_t> value = take_integer();
    if (!value) fail("a number that fits 64 bits");
    return exprs_.constant(*value);
  }

  Expr name_or_call() {
    const std::string_view name(rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_name_letter));
    if (name.empty()) fail("a number or a name");
    rest.remove_prefix(name.size());
    if ((name == "min" || name == "max") && take("(")) {
      const Expr first = up_to(",");
      const Expr second = up_to(")");
      return name == "min" ? exprs_.min(first, second) : exprs_.max(first, second);
    }
    const Extent* meaning = names_.find(name);
    if (meaning == nullptr) throw Error("no extent or integer is named {}", in_quotes(name));
    return meaning->valid;
  }

  Expr up_to(std::string_view closer) {
    const Expr inner = comparison();
    if (!take(closer)) fail(in_quotes(closer));
    return inner;
  }

  Expr negative(Expr value) { return exprs_.mul(exprs_.constant(-1), value); }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw Error("the integer expression {} needs {} at column {}", in_quotes(text_), wanted,
                text_.size() - rest.size() + 1);
  }

  std::string_view text_;
  const Names<Extent>& names_;
  Builder& builder_;
  ExprPool& exprs_;
  Location where_;
  std::size_t depth_ = 0;
};

}  // namespace

bool is_name_letter(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

Expr read_expression(std::string_view text, const Names<Extent>& names, Builder& builder, Location where) {
  return ExpressionReader(text, names, builder, where).read();
}

}  // namespace tilery::detail

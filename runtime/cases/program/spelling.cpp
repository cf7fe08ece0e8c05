#include "runtime/cases/program/spelling.hpp"

#include <algorithm>
#include <limits>

#include "runtime/cases/program/expression_reader.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/io/json_text.hpp"

namespace tilery::detail {
namespace {

/// Naming longer operands keeps lines readable, and an expression that shares its parts from growing exponentially.
constexpr std::size_t longest_inline_operand = 48;

}  // namespace

Spelling::Spelling(const Graph& graph) : graph_(graph) {
  for (const Parameter& parameter : graph.parameters) {
    if (parameter.role != Role::scalar) tensors_[parameter.value] = claim(parameter.name);
  }
  for (const auto& special : special_numbers) claims_.emplace(special.first, 0);
}

std::string Spelling::claim(std::string_view wish) {
  std::string name(wish);
  while (!claims_.emplace(name, 0).second) name = message("{}_{}", wish, ++claims_[std::string(wish)]);
  return name;
}

std::string Spelling::claim_identifier(std::string wish) {
  std::replace_if(
      wish.begin(), wish.end(), [](char letter) { return !is_name_letter(letter); }, '_');
  return claim(wish.empty() || wish[0] <= '9' ? "n" + wish : wish);
}

const std::string& Spelling::define(ValueId tensor) {
  const std::string& own = graph_[tensor].name;
  const auto reserved = reserved_.find(tensor);
  std::string name =
      reserved != reserved_.end() ? reserved->second : claim(own.empty() ? message("t{}", tensors_.size()) : own);
  return tensors_[tensor] = std::move(name);
}

const std::string& Spelling::define(Expr symbol) {
  return integers_[symbol] = claim_identifier(graph_.exprs[symbol].name);
}

void Spelling::reserve(ValueId tensor, const std::string& name) { reserved_.emplace(tensor, name); }

void Spelling::alias(ValueId tensor, ValueId other) { tensors_[tensor] = name_of(other); }

std::string Spelling::json(ValueId tensor) const { return json_quote("%" + name_of(tensor)); }

std::string Spelling::json(Expr integer) {
  const std::optional<std::int64_t> constant = graph_.exprs.as_constant(integer);
  return constant ? to_text(*constant) : json_quote(phrase(integer).text);
}

std::string Spelling::json(Extent extent) {
  if (extent == graph_.extent(extent.valid)) return json(extent.valid);
  const std::string bound = extent.bound == no_bound ? "null" : to_text(extent.bound);
  return JsonMembers().add("valid", json(extent.valid)).add("bound", bound).on_one_line();
}

std::vector<std::string> Spelling::close_block() {
  OpenBlock closed = std::move(blocks_.back());
  blocks_.pop_back();
  for (const Expr let : closed.lets) integers_.erase(let);
  return std::move(closed.ops);
}

Spelling::Phrase Spelling::phrase(Expr integer) {
  if (is_defined(integer)) return {integers_[integer], Binds::tightly};
  const ExprNode& node = graph_.exprs[integer];
  const auto spelt = [&](std::string_view pattern, Binds first, Binds second, Binds whole) {
    return Phrase{fill_in(pattern, std::array{operand(node.a, first), operand(node.b, second)}), whole};
  };
  using enum Binds;
  switch (node.kind) {
    case ExprKind::sum: return sum_phrase(node.sum);
    case ExprKind::product: return spelt("{} * {}", product, tightly, product);
    case ExprKind::floor_div: return spelt("{} / {}", product, tightly, product);
    case ExprKind::mod: return spelt("{} % {}", product, tightly, product);
    case ExprKind::min: return spelt("min({}, {})", comparison, comparison, tightly);
    case ExprKind::max: return spelt("max({}, {})", comparison, comparison, tightly);
    case ExprKind::less_equal: return spelt("{} <= {}", sum, sum, comparison);
    case ExprKind::equal: return spelt("{} == {}", sum, sum, comparison);
    case ExprKind::symbol: break;
  }
  throw Error("the integer {} is used outside the library op that reads it, which a file cannot express", node.name);
}

Spelling::Phrase Spelling::sum_phrase(const Linear& sum) {
  if (sum.terms.empty()) return {to_text(sum.constant), Binds::tightly};
  std::vector<Linear::Term> terms = sum.terms;
  if (sum.constant != 0) terms.push_back({Expr::none, sum.constant});
  std::stable_partition(terms.begin(), terms.end(), [](const Linear::Term& term) { return term.coefficient > 0; });
  std::string text;
  for (const Linear::Term& term : terms) {
    const bool subtracts =
        !text.empty() && term.coefficient < 0 && term.coefficient > std::numeric_limits<std::int64_t>::min();
    const std::int64_t factor = subtracts ? -term.coefficient : term.coefficient;
    if (!text.empty()) text += subtracts ? " - " : " + ";
    text += term.atom == Expr::none ? to_text(factor)
            : factor == 1           ? operand(term.atom, Binds::product)
                                    : message("{} * {}", factor, operand(term.atom, Binds::tightly));
  }
  return {text, terms.size() == 1 ? Binds::product : Binds::sum};
}

std::string Spelling::operand(Expr integer, Binds at_least) {
  const Phrase inner = phrase(integer);
  if (inner.text.size() <= longest_inline_operand || is_defined(integer)) {
    return inner.binds >= at_least ? inner.text : "(" + inner.text + ")";
  }
  const std::string& name = integers_[integer] = claim("n");
  blocks_.back().lets.push_back(integer);
  add_op(message(R"({"op": "let", "args": {"value": "{}"}, "out": ["{}"]})", inner.text, name));
  return name;
}

}  // namespace tilery::detail

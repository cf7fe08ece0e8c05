#include "runtime/verify/integers.hpp"

#include <optional>

namespace tilery::detail {

void Integers::bind(const Graph& graph, ArgumentSpan args) {
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Parameter& parameter = graph.parameters[i];
    if (parameter.role == Role::scalar) set(parameter.symbol, args[i].integer);
    for (int dim = 0; args[i].array && dim < args[i].array->rank(); ++dim) {
      const Expr extent = graph[parameter.value].extents[dim].valid;
      if (!exprs_.as_constant(extent)) set(extent, args[i].array->shape()[dim]);
    }
  }
}

void Integers::assign(std::span<const Expr> symbols, std::span<const Expr> sources, Location where) {
  Sizes values;
  for (const Expr source : sources) values.push_back(get(source, where));
  for (std::size_t i = 0; i < symbols.size(); ++i) set(symbols[i], values[i]);
}

void Integers::set(Expr symbol, std::int64_t value) {
  memos_[static_cast<std::size_t>(symbol)].value = value;
  ++epoch_;
}

std::int64_t Integers::get(Expr e, Location where) {
  Memo& memo = memos_[static_cast<std::size_t>(e)];
  if (memo.epoch != epoch_ && exprs_[e].kind != ExprKind::symbol) memo = {compute(e, where), epoch_};
  return memo.value;
}

Sizes Integers::get(const Extents& extents, Location where) {
  Sizes sizes;
  sizes.reserve(extents.size());
  for (const Extent& extent : extents) sizes.push_back(get(extent.valid, where));
  return sizes;
}

std::int64_t Integers::compute(Expr e, Location where) {
  const ExprNode& node = exprs_[e];
  if (node.kind == ExprKind::sum) {
    // Simplification reorders the terms, so only the total has to fit.
    __extension__ __int128 total = node.sum.constant, term = 0;
    bool overflows = false;
    for (const auto [atom, coefficient] : node.sum.terms) {
      term = get(atom, where);
      overflows |= __builtin_add_overflow(total, term * coefficient, &total);
    }
    if (!overflows && total == static_cast<std::int64_t>(total)) return static_cast<std::int64_t>(total);
  } else if (const std::optional<std::int64_t> value = evaluate(node.kind, get(node.a, where), get(node.b, where))) {
    return *value;
  }
  std::vector<std::string> values;
  for (const Expr symbol : exprs_.symbols_in(e))
    values.push_back(message("{} = {}", exprs_[symbol].name, get(symbol, where)));
  throw Error(Error::Kind::overflow, where, "Int overflow: {} does not fit 64 signed bits, for {}", exprs_.text(e),
              values);
}

}  // namespace tilery::detail

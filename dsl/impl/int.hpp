#pragma once

#include <algorithm>

#include "../int.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery {
namespace detail {

using IntOperation = Expr (ExprPool::*)(Expr, Expr);

inline Binding result_of(IntOperation operation, IntOperand a, IntOperand b) {
  if (a.binding.trace == 0 && b.binding.trace == 0) {  // Constants need no trace.
    ExprPool pool;
    try {
      return {
          .number =
              pool[(pool.*operation)(pool.constant(a.binding.number), pool.constant(b.binding.number))].sum.constant};
    } catch (const Error& error) {
      throw Error(error.kind(), a.where, "{}", error.cause());
    }
  }
  Trace& trace = Trace::current(a.where);
  const Expr x = trace.read_int(a.binding, a.where).valid, y = trace.read_int(b.binding, a.where).valid;
  return trace.bind({trace.builder.located(a.where, [&] { return (trace.builder.exprs.*operation)(x, y); })});
}

/// A bound stays one when it is scaled or added up. An extent or offset in the sum shows that the tail is allowed for.
inline bool stays_loose(IntOperation operation, const Binding& a, const Binding& b) {
  if (!a.is_loose && !b.is_loose) return false;
  const auto is_exact = [](const Binding& n) { return n.trace != 0 && !n.is_loose; };
  const bool is_sum = operation == &ExprPool::add || operation == &ExprPool::sub;
  return operation == &ExprPool::mul || (is_sum && !is_exact(a) && !is_exact(b));
}

inline Binding compute(IntOperation operation, IntOperand a, IntOperand b) {
  if (Trace* trace = Trace::active()) {
    for (const IntOperand& operand : {a, b}) trace->transcript.note_int(operand.binding, a.where);
  }
  Binding result = result_of(operation, a, b);
  result.is_loose = stays_loose(operation, a.binding, b.binding);
  return result;
}

inline Int divide(IntOperation operation, IntOperand a, IntOperand b) {
  if (b.binding.trace != 0 || b.binding.number == 0) {
    const Transcript::Pause pause;
    add_check(b != 0, a.where, "Int division of {} by zero", {Int(a.binding)});
  }
  return Int(compute(operation, a, b));
}

TILERY_INLINE void add_check(const Bool& condition, Location where, const std::string& pattern,
                             const std::vector<Int>& values) {
  if (Trace::active() == nullptr) {
    if (condition.as_int().value(where) != 0) return;
    std::vector<std::string> texts;
    for (const Int& value : values) texts.push_back(to_text(value.value(where)));
    throw Error(where, "{}", fill_in(pattern, texts));
  }
  Trace& trace = Trace::current(where);
  trace.builder.require(trace.read_int(condition.as_int().binding(), where).valid, where, pattern,
                        valid_extents(trace.read_ints(values, where)));
}

}  // namespace detail

TILERY_INLINE bool Int::is_constant(Location where) const {
  if (binding().trace == 0 && detail::Trace::active() == nullptr) return true;
  detail::Trace& trace = detail::Trace::current(where);
  const bool answer = binding().trace == 0 || trace.builder.exprs.as_constant(trace.read_int(binding(), where).valid);
  trace.transcript.note_answer({.number = answer ? 1 : 0}, where);
  return answer;
}

TILERY_INLINE std::int64_t Int::value(Location where) const {
  if (binding().trace == 0) return binding().number;
  detail::Trace& trace = detail::Trace::current(where);
  const detail::ExprPool& exprs = trace.builder.exprs;
  const detail::Expr e = trace.read_int(binding(), where).valid;
  if (const std::optional<std::int64_t> constant = exprs.as_constant(e)) return *constant;
  trace.builder.fail(where,
                     detail::message("value() needs a constant, but {} is known only at run time", exprs.text(e)));
}

TILERY_INLINE Int operator+(IntOperand a, IntOperand b) { return Int(detail::compute(&detail::ExprPool::add, a, b)); }
TILERY_INLINE Int operator-(IntOperand a, IntOperand b) { return Int(detail::compute(&detail::ExprPool::sub, a, b)); }
TILERY_INLINE Int operator*(IntOperand a, IntOperand b) { return Int(detail::compute(&detail::ExprPool::mul, a, b)); }
TILERY_INLINE Int operator/(IntOperand a, IntOperand b) { return detail::divide(&detail::ExprPool::floor_div, a, b); }
TILERY_INLINE Int operator%(IntOperand a, IntOperand b) { return detail::divide(&detail::ExprPool::mod, a, b); }
TILERY_INLINE Int operator-(IntOperand a) { return IntOperand(0, a.where) - a; }
TILERY_INLINE Int ceil_div(IntOperand a, IntOperand b) { return detail::divide(&detail::ExprPool::ceil_div, a, b); }
TILERY_INLINE Int max(IntOperand a, IntOperand b) { return Int(detail::compute(&detail::ExprPool::max, a, b)); }

TILERY_INLINE Int min(IntOperand a, IntOperand b) {
  const detail::Binding result = detail::compute(&detail::ExprPool::min, a, b);
  if ((a.binding.trace == 0) == (b.binding.trace == 0)) return Int(result);
  // The constant stays the bound even where the other side is provably less, so that a tile's shape is what the user
  // wrote, whatever the size of the tensor.
  const std::int64_t limit = (a.binding.trace == 0 ? a : b).binding.number;
  detail::Trace& trace = detail::Trace::current(a.where);
  const bool is_bound = limit >= 0 && limit < std::int64_t{1} << 31;
  return Int(trace.bind({trace.read_int(result, a.where).valid, is_bound ? limit : detail::no_bound}));
}

TILERY_INLINE Bool operator==(IntOperand a, IntOperand b) {
  return Bool(detail::compute(&detail::ExprPool::equal, a, b));
}
TILERY_INLINE Bool operator<(IntOperand a, IntOperand b) {
  return Bool(detail::compute(&detail::ExprPool::less, a, b));
}
TILERY_INLINE Bool operator<=(IntOperand a, IntOperand b) {
  return Bool(detail::compute(&detail::ExprPool::less_equal, a, b));
}

}  // namespace tilery

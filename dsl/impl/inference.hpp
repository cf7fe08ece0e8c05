#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "../inference.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline int category(DType dtype) { return is_float(dtype) ? 2 : static_cast<int>(is_integer(dtype)); }

inline DType wider(DType a, DType b) {
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (a != b && size_of(a) == size_of(b)) return is_float(a) ? f32 : i32;
  return size_of(a) > size_of(b) ? a : b;
}

TILERY_INLINE DType promoted_dtype(const Graph& graph, std::span<const Argument> operands) {
  std::optional<DType> groups[3];  // Tensors with dims, rank-0 tensors, scalars.
  const auto join = [&](int group, DType dtype) { groups[group] = wider(groups[group].value_or(dtype), dtype); };
  for (const Argument& operand : operands) {
    if (const auto* id = std::get_if<ValueId>(&operand)) join(graph[*id].rank() == 0 ? 1 : 0, graph[*id].dtype);
    if (std::holds_alternative<bool>(operand)) join(2, boolean);
    if (std::holds_alternative<std::int64_t>(operand) || std::holds_alternative<Extent>(operand)) join(2, i64);
    if (std::holds_alternative<double>(operand)) join(2, f32);
  }
  DType promoted = boolean;
  for (const std::optional<DType>& group : groups) {
    if (group && category(*group) > category(promoted)) promoted = *group;
  }
  return promoted;
}

TILERY_INLINE void Inference::require(Expr condition, const std::string& pattern, const std::vector<Expr>& values) {
  if (!exprs.is(condition, 1)) builder_.require(condition, node.where, to_text(node.op->name) + ": " + pattern, values);
}

TILERY_INLINE void Inference::require_equal(Extent a, Extent b, const std::string& pattern) {
  require(exprs.equal(a.valid, b.valid), pattern, {a.valid, b.valid});
}

TILERY_INLINE void Inference::require_class(DType dtype, TypeClass type_class) const {
  if (type_class == TypeClass::number && dtype == boolean) fail("needs a float or integer dtype, not bool");
  if (type_class == TypeClass::floating && !is_float(dtype)) fail("needs a float dtype, not {}", dtype);
  if (type_class == TypeClass::integer && !is_integer(dtype)) fail("needs an integer dtype, not {}", dtype);
  if (type_class == TypeClass::integer_or_bool && is_float(dtype))
    fail("needs an integer or bool dtype, not {}", dtype);
}

TILERY_INLINE void Inference::require_fit(const Argument& scalar, DType dtype) {
  if (!is_integer(dtype)) return;
  const auto [low, high] = limits_of(dtype);
  const std::string pattern = "the scalar {} does not fit " + to_text(dtype);
  if (const auto* real = std::get_if<double>(&scalar)) {
    const long double exact = *real;
    if (exact != std::floor(exact) || exact < low || exact > high) fail(pattern, *real);
  }
  Expr n = Expr::none;
  if (const auto* known = std::get_if<std::int64_t>(&scalar)) n = exprs.constant(*known);
  if (const auto* unknown = std::get_if<Extent>(&scalar)) n = unknown->valid;
  if (n == Expr::none || dtype == i64) return;
  require(exprs.min(exprs.less_equal(exprs.constant(low), n), exprs.less_equal(n, exprs.constant(high))), pattern, {n});
}

TILERY_INLINE void Inference::require_number(std::string_view name) const {
  const auto* tensor = std::get_if<ValueId>(&node.arg(name));
  if (tensor == nullptr || (graph[*tensor].rank() == 0 && is_float(graph[*tensor].dtype))) return;
  fail("{} is {}, but must be a number or a float tensor of rank 0", name, describe(name));
}

TILERY_INLINE void Inference::require_word(std::string_view name, const std::vector<std::string_view>& choices) const {
  const auto& word = node.get<std::string>(name);
  if (std::find(choices.begin(), choices.end(), word) == choices.end()) {
    fail("{} is \"{}\", not one of {}", name, word, choices);
  }
}

TILERY_INLINE int Inference::wrap_dim(std::string_view name, std::int64_t dim, int rank) const {
  if (dim < -rank || dim >= rank) fail("{} {} is out of range for rank {}", name, dim, rank);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

TILERY_INLINE int Inference::dim(std::string_view name, int rank) {
  const int wrapped = wrap_dim(name, node.integer(name), rank);
  node.arg(name) = std::int64_t{wrapped};
  return wrapped;
}

TILERY_INLINE std::vector<std::int64_t> Inference::dims(std::string_view name, int rank) {
  std::vector<std::int64_t> wrapped;
  for (const std::int64_t dim : node.get<std::vector<std::int64_t>>(name)) {
    const int next = wrap_dim(name, dim, rank);
    if (std::find(wrapped.begin(), wrapped.end(), next) != wrapped.end()) fail("{} names dim {} twice", name, next);
    wrapped.push_back(next);
  }
  node.arg(name) = wrapped;
  return wrapped;
}

TILERY_INLINE Extent Inference::size(Extent extent, std::string_view name) {
  require(exprs.non_negative(extent.valid), to_text(name) + " holds {}, which is negative", {extent.valid});
  const Expr valid = exprs.at_least_zero(extent.valid);
  return extent.bound == no_bound ? graph.extent(valid) : Extent{valid, extent.bound};
}

TILERY_INLINE Extents Inference::sizes(std::string_view name) {
  Extents extents = node.get<Extents>(name);
  for (Extent& extent : extents) extent = size(extent, name);
  return extents;
}

TILERY_INLINE void Inference::stretch(Extent from, Extent to, const std::string& operands) {
  if (from.valid == to.valid) return;
  Expr fits = exprs.equal(from.valid, to.valid);
  if (from.bound == 1) fits = exprs.max(fits, exprs.equal(from.valid, exprs.constant(1)));
  require(fits, "extents {} and {} differ, for " + operands, {from.valid, to.valid});
}

TILERY_INLINE Extents Inference::broadcast(const Extents& a, const Extents& b, const std::string& operands) {
  Extents both = a.size() >= b.size() ? a : b;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Extent x = a[a.size() - back], y = b[b.size() - back];
    Extent& result = both[both.size() - back];
    if (x.bound == 1 && y.bound == 1) {
      result = {exprs.min(x.valid, y.valid), 1};
    } else if (x.bound == 1 || y.bound == 1) {
      result = x.bound == 1 ? y : x;
      stretch(x.bound == 1 ? x : y, result, operands);
    } else {
      stretch(x, y, operands);
      result = {exprs.as_constant(y.valid) ? y.valid : x.valid, x.bound == no_bound ? y.bound : x.bound};
    }
  }
  return both;
}

TILERY_INLINE void Inference::broadcast_to(const Extents& from, const Extents& to, const std::string& operands) {
  if (from.size() > to.size()) fail("rank {} does not broadcast to rank {}, for {}", from.size(), to.size(), operands);
  for (std::size_t back = 1; back <= from.size(); ++back) {
    stretch(from[from.size() - back], to[to.size() - back], operands);
  }
}

TILERY_INLINE void Inference::result(DType dtype, Extents extents) {
  if (extents.size() > max_rank) fail("the result has rank {}, but the limit is {}", extents.size(), max_rank);
  node.results.push_back(graph.add({.dtype = dtype, .extents = std::move(extents)}));
}

}  // namespace tilery::detail

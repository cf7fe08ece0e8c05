#pragma once

#include <algorithm>
#include <utility>

#include "../graph.hpp"
#include "linkage.hpp"

namespace tilery::detail {

TILERY_INLINE std::size_t Node::position(std::string_view name) const {
  for (std::size_t i = 0; i < op->parameters.size(); ++i) {
    if (op->parameters[i].name == name) return i;
  }
  throw Error(where, "{} has no argument {}", op->name, name);
}

TILERY_INLINE std::vector<ValueId> Node::inputs() const {
  std::vector<ValueId> ids;
  for (const Argument& argument : args) {
    if (const auto* one = std::get_if<ValueId>(&argument)) ids.push_back(*one);
    if (const auto* many = std::get_if<std::vector<ValueId>>(&argument)) {
      ids.insert(ids.end(), many->begin(), many->end());
    }
  }
  return ids;
}

TILERY_INLINE ValueId Graph::add(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

TILERY_INLINE const char* Graph::keep(std::string text) {
  return texts.emplace_back(std::make_shared<const std::string>(std::move(text)))->c_str();
}

TILERY_INLINE Extent Graph::extent(Expr valid) const {
  return {valid, std::max(exprs.upper_bound(valid).value_or(no_bound), no_bound)};
}

TILERY_INLINE Extent Graph::extent(std::int64_t constant) { return extent(exprs.constant(constant)); }

TILERY_INLINE std::string Graph::describe(const Extents& extents) const {
  std::vector<std::string> parts;
  for (const Extent& e : extents) {
    const bool is_long = e.bound != no_bound && !exprs.as_constant(e.valid);
    parts.push_back(is_long ? message("<={}", e.bound) : exprs.text(e.valid, 3));
  }
  return to_text(parts);
}

TILERY_INLINE std::string Graph::describe(ValueId id) const {
  const Value& value = (*this)[id];
  return (value.name.empty() ? "" : value.name + " ") + to_text(value.dtype) + describe(value.extents);
}

TILERY_INLINE std::vector<Expr> valid_extents(const Extents& extents) {
  std::vector<Expr> valid;
  valid.reserve(extents.size());
  for (const Extent& extent : extents) valid.push_back(extent.valid);
  return valid;
}

}  // namespace tilery::detail

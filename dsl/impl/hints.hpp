#pragma once

#include <utility>

#include "../hints.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery {
namespace detail {

inline std::vector<std::int64_t> hint_numbers(std::string_view function, const Shape& numbers, Location where) {
  std::vector<std::int64_t> constants;
  for (const Int& number : numbers) {
    if (!number.is_constant(where)) throw Error(where, "{}: a tile shape must be a constant", function);
    constants.push_back(number.value(where));
    if (constants.back() < 1) throw Error(where, "{}: {} is not positive", function, constants.back());
  }
  return constants;
}

}  // namespace detail

TILERY_INLINE void set_cube_tile_shapes(const CubeTile& m, const CubeTile& k, const CubeTile& n, Location where) {
  std::vector<std::int64_t> blocks =
      detail::hint_numbers("set_cube_tile_shapes", {m.inner, m.outer, k.inner, k.outer, n.inner, n.outer}, where);
  for (std::size_t i = 0; i < blocks.size(); i += 2) {
    if (blocks[i] <= blocks[i + 1]) continue;
    throw Error(where, "set_cube_tile_shapes: inner {} exceeds outer {} for {}", blocks[i], blocks[i + 1],
                std::string(1, "mkn"[i / 2]));
  }
  detail::Context& context = detail::Trace::current(where).builder.context;
  context.cube_tile = std::move(blocks);
  context.cube_tile_line = detail::to_text(where);
}

TILERY_INLINE void set_vec_tile_shapes(const Shape& shape, Location where) {
  detail::Context& context = detail::Trace::current(where).builder.context;
  context.vec_tile = detail::hint_numbers("set_vec_tile_shapes", shape, where);
  context.vec_tile_line = detail::to_text(where);
}

TILERY_INLINE SuperKernel::SuperKernel(const std::string& name, Location where) {
  if (name.empty()) throw Error(where, "SuperKernel: the name is empty");
  outer_ = std::exchange(detail::Trace::current(where).builder.context.super_kernel, name);
}

TILERY_INLINE SuperKernel::~SuperKernel() {
  if (detail::Trace* trace = detail::Trace::active()) trace->builder.context.super_kernel = std::move(outer_);
}

TILERY_INLINE Label::Label(const std::string& name, Location where) {
  std::string& label = detail::Trace::current(where).builder.context.label;
  outer_ = std::exchange(label, label.empty() ? name : label + "/" + name);
}

TILERY_INLINE Label::~Label() {
  if (detail::Trace* trace = detail::Trace::active()) trace->builder.context.label = std::move(outer_);
}

}  // namespace tilery

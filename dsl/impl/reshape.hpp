// The three readings of `reshape`: with a valid shape, as a new bound, and as plain extents.
#pragma once

#include <algorithm>
#include <optional>

#include "../inference.hpp"
#include "../shapes.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline Extents reshape_to_valid_shape(Inference& call) {
  const Extents bounds = call.sizes("shape");
  Extents valid = call.sizes("valid_shape");
  if (valid.size() != bounds.size())
    call.fail("valid_shape has {} entries, but shape has {}", valid.size(), bounds.size());
  for (std::size_t dim = 0; dim < valid.size(); ++dim) {
    call.require(call.exprs.less_equal(valid[dim].valid, bounds[dim].valid),
                 "valid_shape holds {}, which is beyond its bound {}", {valid[dim].valid, bounds[dim].valid});
    valid[dim].bound = bounds[dim].bound;
  }
  return valid;
}

/// Whether `shape` is constant and has as many elements as the bounds of `from`, of which there are some.
inline bool is_new_bound(const ExprPool& exprs, const Extents& from, const Extents& shape) {
  long double old_count = 1, new_count = 1;
  for (const Extent& extent : from) old_count *= static_cast<long double>(std::max<std::int64_t>(extent.bound, 0));
  for (const Extent& extent : shape) {
    new_count *= static_cast<long double>(std::max<std::int64_t>(exprs.as_constant(extent.valid).value_or(0), 0));
  }
  return old_count > 0 && old_count < 0x1p62L && old_count == new_count;
}

/// Splits both shapes into the shortest runs with equal products. The first new dim of a run takes its tail.
inline Extents reshape_to_bound(Inference& call, const Extents& from, Extents shape) {
  ExprPool& exprs = call.exprs;
  for (Extent& extent : shape) extent = call.graph.extent(extent.valid);
  std::size_t old_dim = 0;
  for (std::size_t first = 0; first < shape.size();) {
    std::size_t end = first + 1;
    std::int64_t old_count = 1, new_count = shape[first].bound;
    Expr valid = exprs.constant(1);
    // A dim bounded by 1 can be empty. It matches a new dim of 1 if one is at hand, or else joins the next run.
    const bool takes_one = new_count == 1 && old_dim < from.size() && from[old_dim].bound == 1;
    if (takes_one) valid = from[old_dim++].valid;
    while (old_count != new_count) {
      if (old_count > new_count) {
        new_count *= shape[end++].bound;
      } else {
        valid = exprs.mul(valid, from[old_dim].valid);
        old_count *= from[old_dim++].bound;
      }
    }
    for (; end == shape.size() && old_dim < from.size(); ++old_dim) valid = exprs.mul(valid, from[old_dim].valid);
    const Expr inner = exprs.constant(new_count / shape[first].bound);
    call.require(exprs.equal(exprs.mod(valid, inner), exprs.constant(0)),
                 "a tail of {} elements does not divide into rows of {}; give a valid_shape", {valid, inner});
    shape[first].valid = exprs.floor_div(valid, inner);
    first = end;
  }
  return shape;
}

/// The extent that the -1 in `shape` stands for. Equal extents cancel first, so that it is often a constant.
inline Extent remaining_extent(Inference& call, Extents from, const Extents& others) {
  ExprPool& exprs = call.exprs;
  std::vector<Expr> divisors;
  for (const Extent& other : others) {
    const auto same = std::find_if(from.begin(), from.end(), [&](Extent e) { return e.valid == other.valid; });
    if (same != from.end() && !exprs.is(other.valid, 0)) {
      from.erase(same);
    } else {
      divisors.push_back(other.valid);
    }
  }
  if (from.size() == 1 && divisors.empty()) return from[0];
  const Expr count = exprs.product(valid_extents(from)), divisor = exprs.product(divisors);
  call.require(exprs.less_equal(exprs.constant(1), divisor), "cannot infer -1 beside an extent of 0");
  return call.graph.extent(exprs.floor_div(count, divisor));
}

inline Extents reshape_to_extents(Inference& call, const Extents& from, const Extents& shape) {
  Extents extents;
  std::optional<std::ptrdiff_t> inferred;
  for (const Extent& entry : shape) {
    if (!call.exprs.is(entry.valid, -1)) {
      extents.push_back(call.size(entry, "shape"));
    } else if (inferred) {
      call.fail("shape holds -1 twice");
    } else {
      inferred = static_cast<std::ptrdiff_t>(extents.size());
    }
  }
  if (inferred) extents.insert(extents.begin() + *inferred, remaining_extent(call, from, extents));
  return extents;
}

TILERY_INLINE void infer_reshape(Inference& call) {
  const Value x = call.value("x");
  const Extents& shape = call.node.get<Extents>("shape");
  const Extents extents = call.node.has("valid_shape")                 ? reshape_to_valid_shape(call)
                          : is_new_bound(call.exprs, x.extents, shape) ? reshape_to_bound(call, x.extents, shape)
                                                                       : reshape_to_extents(call, x.extents, shape);
  const Expr before = call.exprs.product(valid_extents(x.extents)), after = call.exprs.product(valid_extents(extents));
  if (before != after) {
    call.require_equal(
        {before}, {after},
        call.describe("x") + " has {} valid elements, but " + call.graph.describe(shape) + " asks for {}");
  }
  call.result(x.dtype, extents);
}

}  // namespace tilery::detail

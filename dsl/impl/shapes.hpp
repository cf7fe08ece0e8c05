#pragma once

#include <algorithm>
#include <utility>

#include "../inference.hpp"
#include "../shapes.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// Counts a negative position from the end.
inline Expr from_front(ExprPool& exprs, Expr position, Expr extent) {
  return exprs.add(position, exprs.mul(exprs.less_equal(position, exprs.constant(-1)), extent));
}

inline Extent add_extents(Graph& graph, Extent a, Extent b) {
  const Expr valid = graph.exprs.add(a.valid, b.valid);
  return a.bound == no_bound || b.bound == no_bound ? graph.extent(valid) : Extent{valid, a.bound + b.bound};
}

TILERY_INLINE void infer_permute(Inference& call) {
  const Value x = call.value("x");
  Extents extents;
  for (const std::int64_t dim : call.dims("dims", x.rank())) extents.push_back(x.extents[dim]);
  if (extents.size() != x.extents.size()) call.fail("dims has {} entries for {}", extents.size(), call.describe("x"));
  call.result(x.dtype, extents);
}

TILERY_INLINE void infer_transpose(Inference& call) {
  Value x = call.value("x");
  const int first = call.dim("dim0", x.rank()), second = call.dim("dim1", x.rank());
  std::swap(x.extents[first], x.extents[second]);
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_squeeze(Inference& call) {
  const Value x = call.value("x");
  Box box{.extents = x.extents, .dropped = call.dims("dim", x.rank())};
  for (const std::int64_t dim : box.dropped) {
    call.require_equal(x.extents[dim], call.graph.extent(1),
                       message("dim {} of {}", dim, call.describe("x")) + " has extent {}, not {}");
  }
  call.result(x.dtype, box.kept_extents());
}

TILERY_INLINE void infer_unsqueeze(Inference& call) {
  Value x = call.value("x");
  x.extents.insert(x.extents.begin() + call.dim("dim", x.rank() + 1), call.graph.extent(1));
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_expand(Inference& call) {
  const Value x = call.value("x");
  Extents shape = call.node.get<Extents>("shape");
  const std::string operands = call.describe("x") + " and shape " + call.graph.describe(shape);
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    Extent& entry = shape[shape.size() - back];
    const bool keeps = call.exprs.is(entry.valid, -1) && back <= x.extents.size();
    entry = keeps ? x.extents[x.extents.size() - back] : call.size(entry, "shape");
  }
  call.broadcast_to(x.extents, shape, operands);
  call.result(x.dtype, shape);
}

TILERY_INLINE void infer_repeat(Inference& call) {
  const Value x = call.value("x");
  Extents extents = call.sizes("repeats");
  if (extents.size() < x.extents.size()) call.fail("repeats has {} entries for {}", extents.size(), call.describe("x"));
  for (std::size_t back = 1; back <= x.extents.size(); ++back) {
    Extent& extent = extents[extents.size() - back];
    const Extent own = x.extents[x.extents.size() - back];
    extent = call.exprs.is(extent.valid, 1) ? own : call.graph.extent(call.exprs.mul(extent.valid, own.valid));
  }
  call.result(x.dtype, extents);
}

TILERY_INLINE void infer_slice(Inference& call) {
  ExprPool& exprs = call.exprs;
  Value x = call.value("x");
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  const std::int64_t step = call.node.integer("step");
  if (step < 1) call.fail("step is {}, but must be positive", step);
  const auto clipped = [&](std::string_view name, Expr fallback) {
    const Expr given = call.node.has(name) ? call.node.get<Extent>(name).valid : fallback;
    const Expr position = exprs.min(exprs.at_least_zero(from_front(exprs, given, extent.valid)), extent.valid);
    call.node.arg(name) = Extent{position};
    return position;
  };
  const Expr start = clipped("start", exprs.constant(0)), stop = clipped("stop", extent.valid);
  const Expr length = exprs.ceil_div(exprs.at_least_zero(exprs.sub(stop, start)), exprs.constant(step));
  if (length != extent.valid) extent = call.graph.extent(length);
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_narrow(Inference& call) {
  ExprPool& exprs = call.exprs;
  Value x = call.value("x");
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  const Extent length = call.size(call.node.get<Extent>("length"), "length");
  const Expr given = call.node.get<Extent>("start").valid, start = from_front(exprs, given, extent.valid);
  call.require(exprs.min(exprs.non_negative(start), exprs.less_equal(exprs.add(start, length.valid), extent.valid)),
               "{} elements from {} do not fit extent {}", {length.valid, given, extent.valid});
  call.node.arg("start") = Extent{start};
  extent = length;
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_unfold(Inference& call) {
  ExprPool& exprs = call.exprs;
  Value x = call.value("x");
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  const Extent size = call.size(call.node.get<Extent>("size"), "size");
  const std::int64_t step = call.node.integer("step");
  if (step < 1) call.fail("step is {}, but must be positive", step);
  call.require(exprs.less_equal(size.valid, extent.valid), "a window of {} elements does not fit extent {}",
               {size.valid, extent.valid});
  const Expr last = exprs.floor_div(exprs.sub(extent.valid, size.valid), exprs.constant(step));
  const Expr count = exprs.at_least_zero(exprs.add(last, exprs.constant(1)));
  if (count != extent.valid) extent = call.graph.extent(count);
  x.extents.push_back(size);
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_split(Inference& call) {
  Value x = call.value("x");
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  const Extents sizes = call.sizes("sizes");
  if (sizes.empty()) call.fail("sizes is empty");
  Extent total = call.graph.extent(0);
  for (const Extent& size : sizes) total = add_extents(call.graph, total, size);
  call.require_equal(total, extent, "sizes add up to {}, but the extent is {}");
  for (const Extent& size : sizes) {
    extent = size;
    call.result(x.dtype, x.extents);
  }
}

TILERY_INLINE void infer_cat(Inference& call) {
  const std::vector<ValueId>& tensors = call.node.get<std::vector<ValueId>>("tensors");
  if (tensors.empty()) call.fail("tensors is empty");
  Value joined = call.graph[tensors[0]];
  const int along = call.dim("dim", joined.rank());
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    const Value next = call.graph[tensors[i]];
    const std::string pair = call.graph.describe(tensors[0]) + " and " + call.graph.describe(tensors[i]);
    if (next.rank() != joined.rank()) call.fail("{} differ in rank", pair);
    for (int dim = 0; dim < next.rank(); ++dim) {
      if (dim != along)
        call.require_equal(joined.extents[dim], next.extents[dim], "extents {} and {} differ, for " + pair);
    }
    joined.extents[along] = add_extents(call.graph, joined.extents[along], next.extents[along]);
  }
  call.result(promoted_dtype(call.graph, std::vector<Argument>(tensors.begin(), tensors.end())), joined.extents);
}

TILERY_INLINE void infer_pad(Inference& call) {
  Value x = call.value("x");
  const Extents pads = call.sizes("pads");
  if (pads.size() % 2 != 0 || pads.size() > 2 * x.extents.size()) {
    call.fail("pads has {} entries, but needs a pair for some or all dims of {}", pads.size(), call.describe("x"));
  }
  call.require_fit(call.node.arg("value"), x.dtype);
  for (std::size_t i = 0; i < pads.size(); ++i) {
    Extent& extent = x.extents[x.extents.size() - 1 - i / 2];
    extent = add_extents(call.graph, extent, pads[i]);
  }
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_triangle(Inference& call) {
  const Value x = call.value("x");
  if (x.rank() < 2) call.fail("needs rank 2 or more, not {}", call.describe("x"));
  call.result(x.dtype, x.extents);
}

}  // namespace tilery::detail

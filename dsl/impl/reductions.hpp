#pragma once

#include <algorithm>
#include <numeric>

#include "../inference.hpp"
#include "../reductions.hpp"
#include "linkage.hpp"

namespace tilery::detail {

TILERY_INLINE void infer_reduction(Inference& call) {
  Node& node = call.node;
  const Value x = call.value("x");
  call.require_class(x.dtype, node.op->accepts);
  if (!node.has("dim")) {
    std::vector<std::int64_t> every(x.extents.size());
    std::iota(every.begin(), every.end(), 0);
    node.arg("dim") = every;
  }
  const std::vector<std::int64_t> dims = call.dims("dim", x.rank());
  if (dims.empty() && x.rank() > 0) call.fail("dim is an empty list; leave it out to reduce every dim");
  const bool gives_position = node.is(argmax_op) || node.is(argmin_op);
  if (gives_position && dims.size() > 1 && dims.size() < x.extents.size())
    call.fail("takes one dim or all, not {}", dims);

  Extents extents;
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (std::find(dims.begin(), dims.end(), dim) == dims.end()) {
      extents.push_back(x.extents[dim]);
      continue;
    }
    if (gives_position || node.is(amax_op) || node.is(amin_op)) {
      call.require(call.exprs.less_equal(call.exprs.constant(1), x.extents[dim].valid),
                   message("dim {} of {} has no elements to choose from", dim, call.describe("x")));
    }
    if (node.get<bool>("keepdim")) extents.push_back(call.graph.extent(1));
  }
  const bool counts = (node.is(sum_op) || node.is(prod_op)) && !is_float(x.dtype);
  call.result(gives_position || counts ? i64 : x.dtype, extents);
}

TILERY_INLINE void infer_along_dim(Inference& call) {
  const Value x = call.value("x");
  call.require_class(x.dtype, call.node.op->accepts);
  call.dim("dim", x.rank());
  call.result(is_float(x.dtype) ? x.dtype : i64, x.extents);
}

TILERY_INLINE void infer_norm(Inference& call) {
  const Value x = call.value("x");
  call.require_class(x.dtype, TypeClass::floating);
  if (x.rank() == 0) call.fail("{} has no dim to normalise", call.describe("x"));
  for (const OpParameter& parameter : call.node.op->parameters.subspan(1)) {
    if (parameter.takes != Takes::tensor || !call.node.has(parameter.name)) continue;
    const Value vector = call.value(parameter.name);
    if (vector.rank() != 1 || !is_float(vector.dtype)) {
      call.fail("{} is {}, not a float tensor of rank 1", parameter.name, call.describe(parameter.name));
    }
    call.require_equal(vector.extents[0], x.extents.back(),
                       to_text(parameter.name) + " has {} elements, but the rows of x have {}");
  }
  call.require_number("eps");
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_sort(Inference& call) {
  Value x = call.value("x");
  call.require_class(x.dtype, TypeClass::number);
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  if (call.node.is(topk_op)) {
    const Extent k = call.size(call.node.get<Extent>("k"), "k");
    call.require(call.exprs.less_equal(k.valid, extent.valid), "k is {}, but there are only {} elements",
                 {k.valid, extent.valid});
    extent = k;
  }
  call.result(x.dtype, x.extents);
  call.result(i64, x.extents);
}

}  // namespace tilery::detail

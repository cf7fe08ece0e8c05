#pragma once

#include <string>
#include <vector>

#include "../inference.hpp"
#include "../quantized.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline BlockSize checked_format(const Inference& call, bool must_be_written) {
  std::vector<std::string_view> names;
  for (const BlockSize& size : block_sizes) {
    if (size.is_written || !must_be_written) names.push_back(size.name);
  }
  call.require_word("format", names);
  return *find_block_size(call.node.get<std::string>("format"));
}

/// The extents of an operand, with `to` elements along the last dim for each `from` of its own.
inline Extents reblocked(Inference& call, std::string_view name, int from, int to, const std::string& unit) {
  Extents extents = call.value(name).extents;
  if (extents.empty()) call.fail("{} is {}, but needs at least one dim", name, call.describe(name));
  ExprPool& exprs = call.exprs;
  Extent& last = extents.back();
  call.require(exprs.equal(exprs.mod(last.valid, exprs.constant(from)), exprs.constant(0)),
               "a row of " + call.describe(name) + " has {} " + unit, {last.valid});
  const auto scaled = [&](Expr count) {
    return exprs.mul(exprs.floor_div(count, exprs.constant(from)), exprs.constant(to));
  };
  last = last.bound == no_bound ? call.graph.extent(scaled(last.valid))
                                : Extent{scaled(last.valid), *exprs.as_constant(scaled(exprs.constant(last.bound)))};
  return extents;
}

inline Extents extents_of_values(Inference& call, std::string_view name) {
  const BlockSize size = checked_format(call, /*must_be_written=*/false);
  if (call.value(name).dtype != u8) call.fail("{} is {}, but blocks are u8", name, call.describe(name));
  return reblocked(call, name, size.bytes, size.values,
                   message("bytes, but a block of {} has {}", size.name, size.bytes));
}

TILERY_INLINE void infer_quantize(Inference& call) {
  const BlockSize size = checked_format(call, /*must_be_written=*/true);
  call.require_class(call.value("x").dtype, TypeClass::floating);
  call.result(u8, reblocked(call, "x", size.values, size.bytes,
                            message("values, but a block of {} has {}", size.name, size.values)));
}

TILERY_INLINE void infer_dequantize(Inference& call) {
  const DType dtype = call.node.get<DType>("dtype");
  call.require_class(dtype, TypeClass::floating);
  call.result(dtype, extents_of_values(call, "x"));
}

TILERY_INLINE void infer_quantized_matmul(Inference& call) {
  const Value a = call.value("a");
  const std::string left = call.describe("a"), right = call.describe("b");
  if (!is_float(a.dtype) || a.rank() < 1) call.fail("a is {}, but needs a float dtype and at least one dim", left);
  if (call.value("b").rank() < 2) call.fail("b is {}, but needs at least two dims", right);
  if (call.node.has("a_format")) call.require_word("a_format", {"q8_0"});
  const Extents b = extents_of_values(call, "b");
  call.require_equal(a.extents.back(), b.back(), left + " has {} columns but a row of " + right + " holds {} values");

  const bool has_rows = a.rank() > 1;
  Extents extents = call.broadcast({a.extents.begin(), a.extents.end() - (has_rows ? 2 : 1)}, {b.begin(), b.end() - 2},
                                   "the leading dims of " + left + " and " + right);
  if (has_rows) extents.push_back(a.extents.end()[-2]);
  extents.push_back(b.end()[-2]);
  if (call.node.has("bias")) {
    call.broadcast_to(call.value("bias").extents, extents,
                      "the bias " + call.describe("bias") + " and the product " + call.graph.describe(extents));
  }
  call.result(a.dtype, extents);
}

}  // namespace tilery::detail

#pragma once

#include <utility>

#include "../inference.hpp"
#include "../matmul.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline DType matmul_dtype(Inference& call) {
  const Node& node = call.node;
  const DType a = call.value("a").dtype, b = call.value("b").dtype;
  const bool is_exact = is_byte_integer(a) && is_byte_integer(b);
  if (!is_exact && !(is_float(a) && is_float(b))) {
    call.fail("needs two float or two 8-bit integer tensors, not {} and {}", call.describe("a"), call.describe("b"));
  }
  const DType dtype = node.has("out_dtype") ? node.get<DType>("out_dtype") : is_exact ? i32 : a == b ? a : f32;
  if (!is_float(dtype) && !(is_exact && dtype == i32)) call.fail("out_dtype cannot be {} for {} times {}", dtype, a, b);
  call.require_number("alpha");
  call.require_fit(node.arg("alpha"), dtype);
  if (dtype == i32 && std::holds_alternative<ValueId>(node.arg("alpha"))) {
    call.fail("alpha is {}, but an i32 result needs an integer; ask for a float out_dtype", call.describe("alpha"));
  }
  if (node.has("bias") && dtype == i32 && call.value("bias").dtype != i32) {
    call.fail("bias is {}, but an i32 result needs an i32 bias", call.describe("bias"));
  }
  return dtype;
}

inline Extents matrix_extents(Inference& call, std::string_view name, std::string_view flag) {
  Extents extents = call.value(name).extents;
  const bool transposed = call.node.get<bool>(flag);
  if (extents.empty()) call.fail("{} is {}, but needs at least one dim", name, call.describe(name));
  if (transposed && extents.size() < 2) call.fail("{} needs rank 2 or more, not {}", flag, call.describe(name));
  if (transposed) std::swap(extents.back(), extents[extents.size() - 2]);
  return extents;
}

TILERY_INLINE void infer_matmul(Inference& call) {
  const DType dtype = matmul_dtype(call);
  Extents a = matrix_extents(call, "a", "transpose_a"), b = matrix_extents(call, "b", "transpose_b");
  const auto pop = [](Extents& extents) {
    const Extent last = extents.back();
    extents.pop_back();
    return last;
  };
  Extents product;
  const Extent columns = pop(a);
  if (!a.empty()) product.push_back(pop(a));
  const bool transposed = b.size() > 1 && b.back().valid == columns.valid;
  if (b.size() > 1) product.push_back(pop(b));
  const Extent rows = pop(b);

  const std::string left = call.describe("a"), right = call.describe("b");
  call.require_equal(columns, rows,
                     left + " has {} columns but " + right + " has {} rows" +
                         (transposed ? "; did you mean to transpose the second?" : ""));
  Extents extents = call.broadcast(a, b, "the leading dims of " + left + " and " + right);
  extents.insert(extents.end(), product.begin(), product.end());
  if (call.node.has("bias")) {
    call.broadcast_to(call.value("bias").extents, extents,
                      "the bias " + call.describe("bias") + " and the product " + call.graph.describe(extents));
  }
  call.result(dtype, extents);
}

}  // namespace tilery::detail

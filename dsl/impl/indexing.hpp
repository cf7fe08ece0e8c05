#pragma once

#include <algorithm>
#include <cmath>

#include "../indexing.hpp"
#include "../inference.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline Value index_tensor(Inference& call, std::string_view name) {
  Value index = call.value(name);
  if (index.dtype != i32 && index.dtype != i64) call.fail("{} is {}, not i32 or i64", name, call.describe(name));
  return index;
}

inline void require_source(Inference& call, DType dtype, const Extents& extents) {
  if (!std::holds_alternative<ValueId>(call.node.arg("src"))) return call.require_fit(call.node.arg("src"), dtype);
  const Value src = call.value("src");
  const std::string mismatch =
      message("src is {}, not {}{}", call.describe("src"), dtype, call.graph.describe(extents));
  if (src.dtype != dtype || src.extents.size() != extents.size()) call.fail("{}", mismatch);
  for (int dim = 0; dim < src.rank(); ++dim) {
    call.require_equal(src.extents[dim], extents[dim], mismatch + ": extents {} and {} differ");
  }
}

TILERY_INLINE void infer_by_element(Inference& call) {
  const Value x = call.value("x"), index = index_tensor(call, "index");
  const int along = call.dim("dim", x.rank());
  if (index.rank() != x.rank())
    call.fail("{} and the index {} differ in rank", call.describe("x"), call.describe("index"));
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim == along) continue;
    const Expr wanted = index.extents[dim].valid, present = x.extents[dim].valid;
    call.require(call.exprs.less_equal(wanted, present), "index has extent {} where x has only {}", {wanted, present});
  }
  if (call.node.is(scatter_op)) require_source(call, x.dtype, index.extents);
  call.result(x.dtype, call.node.is(scatter_op) ? x.extents : index.extents);
}

TILERY_INLINE void infer_by_row(Inference& call) {
  const Value x = call.value("x"), index = index_tensor(call, "index");
  call.require_class(x.dtype, call.node.op->accepts);
  Extents rows = x.extents;
  rows.insert(rows.erase(rows.begin() + call.dim("dim", x.rank())), index.extents.begin(), index.extents.end());
  if (call.node.is(index_select_op)) return call.result(x.dtype, rows);
  if (index.rank() != 1) call.fail("index is {}, but must have rank 1", call.describe("index"));
  require_source(call, x.dtype, rows);
  call.result(x.dtype, x.extents);
}

TILERY_INLINE void infer_one_hot(Inference& call) {
  Extents extents = index_tensor(call, "x").extents;
  const Extent classes = call.node.get<Extent>("num_classes");
  call.require(call.exprs.less_equal(call.exprs.constant(1), classes.valid), "num_classes is {}, but must be positive",
               {classes.valid});
  extents.push_back(call.size(classes, "num_classes"));
  call.result(i64, extents);
}

TILERY_INLINE void infer_full(Inference& call) {
  const DType dtype = call.node.get<DType>("dtype");
  call.require_fit(call.node.arg("value"), dtype);
  call.result(dtype, call.sizes("shape"));
}

TILERY_INLINE Expr integer_expr(ExprPool& exprs, const Argument& scalar) {
  if (const auto* constant = std::get_if<std::int64_t>(&scalar)) return exprs.constant(*constant);
  const auto* variable = std::get_if<Extent>(&scalar);
  return variable != nullptr ? variable->valid : Expr::none;
}

TILERY_INLINE double real_value(const Argument& scalar) {
  if (const auto* truth = std::get_if<bool>(&scalar)) return *truth ? 1 : 0;
  const auto* whole = std::get_if<std::int64_t>(&scalar);
  return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(scalar);
}

inline Extent real_arange_length(Inference& call) {
  const Node& node = call.node;
  for (const Argument& bound : node.args) {
    if (std::holds_alternative<Extent>(bound))
      call.fail("a run-time Int needs integers for all of stop, start and step");
  }
  const double start = real_value(node.arg("start")), stop = real_value(node.arg("stop"));
  const double step = real_value(node.arg("step")), length = std::ceil((stop - start) / step);
  if (step == 0) call.fail("step is 0");
  if (!std::isfinite(step) || !(std::fabs(length) < 0x1p62))
    call.fail("cannot count from {} to {} by {}", start, stop, step);
  return call.graph.extent(static_cast<std::int64_t>(std::max(length, 0.0)));
}

TILERY_INLINE void infer_arange(Inference& call) {
  ExprPool& exprs = call.exprs;
  const Node& node = call.node;
  const Expr start = integer_expr(exprs, node.arg("start")), stop = integer_expr(exprs, node.arg("stop"));
  const Expr step = integer_expr(exprs, node.arg("step"));
  const bool is_whole = start != Expr::none && stop != Expr::none && step != Expr::none;
  const DType dtype = node.has("dtype") ? node.get<DType>("dtype") : is_whole ? i64 : f32;
  call.require_class(dtype, is_whole ? TypeClass::number : TypeClass::floating);
  if (!is_whole) return call.result(dtype, {real_arange_length(call)});

  call.require(exprs.negate(exprs.equal(step, exprs.constant(0))), "step is 0");
  const Expr length = exprs.at_least_zero(exprs.ceil_div(exprs.sub(stop, start), step));
  const auto* given = std::get_if<Extent>(&node.arg("stop"));
  call.result(dtype, {given != nullptr && given->valid == length ? *given : call.graph.extent(length)});
}

TILERY_INLINE void infer_from_list(Inference& call) {
  const std::size_t count = call.node.get<std::vector<std::int64_t>>("values").size();
  call.result(i64, {call.graph.extent(static_cast<std::int64_t>(count))});
}

}  // namespace tilery::detail

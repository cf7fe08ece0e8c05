// Ops that pick or place elements by index tensors, and ops that create tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "apply.hpp"

namespace tilery {
namespace detail {

void infer_by_element(Inference& call);
void infer_by_row(Inference& call);
void infer_one_hot(Inference& call);
void infer_full(Inference& call);
void infer_arange(Inference& call);
void infer_from_list(Inference& call);

/// A scalar argument as an expression, or `Expr::none` if it is not an integer.
[[nodiscard]] Expr integer_expr(ExprPool& exprs, const Argument& scalar);
/// Whether an operand is a constant, and neither a tensor nor a run-time integer.
[[nodiscard]] inline bool is_literal(const Argument& operand) {
  return !std::holds_alternative<ValueId>(operand) && !std::holds_alternative<Extent>(operand);
}
/// The value of such a constant.
[[nodiscard]] double real_value(const Argument& scalar);

constexpr OpSignature indexing(std::string_view name, std::span<const OpParameter> parameters,
                               void (*infer)(Inference&), std::string_view summary,
                               TypeClass accepts = TypeClass::any) {
  return {name, OpKind::indexing, parameters, infer, accepts, Gives::promoted, nullptr, summary};
}

inline constexpr OpParameter update_parameters[] = {{"x"}, {"dim", Takes::integer}, {"index"}, {"src"}};
inline constexpr std::span pick_parameters = std::span(update_parameters).first(3);
inline constexpr OpParameter scatter_parameters[] = {
    {"x"}, {"dim", Takes::integer}, {"index"}, {"src", Takes::operand}};
inline constexpr OpSignature gather_op =
    indexing("gather", pick_parameters, infer_by_element, "For dim 0, `y[i][j] = x[index[i][j]][j]`.");
inline constexpr OpSignature scatter_op =
    indexing("scatter", scatter_parameters, infer_by_element,
             "For dim 0, `x` with `y[index[i][j]][j] = src[i][j]`. Of duplicates the last wins.");
inline constexpr OpSignature index_select_op =
    indexing("index_select", pick_parameters, infer_by_row,
             "For dim 0, `y[i] = x[index[i]]`. The dims of `index`, of any rank, replace `dim`.");
inline constexpr OpSignature index_copy_op =
    indexing("index_copy", update_parameters, infer_by_row,
             "For dim 0, `x` with `y[index[i]] = src[i]`. Of duplicates the last wins.");
inline constexpr OpSignature index_add_op =
    indexing("index_add", update_parameters, infer_by_row,
             "For dim 0, `x` with `y[index[i]] += src[i]`. Duplicates all add.", TypeClass::number);

inline constexpr OpParameter one_hot_parameters[] = {{"x"}, {"num_classes", Takes::extent}};
inline constexpr OpSignature one_hot_op =
    indexing("one_hot", one_hot_parameters, infer_one_hot, "i64 zeros with a new last dim, and a one at each index.");

inline constexpr OpParameter full_parameters[] = {
    {"shape", Takes::extents}, {"value", Takes::scalar}, {"dtype", Takes::dtype, R"("f32")"}};
inline constexpr OpSignature full_op = indexing("full", full_parameters, infer_full, "Every element is `value`.");

inline constexpr OpParameter arange_parameters[] = {{"stop", Takes::scalar},
                                                    {"start", Takes::scalar, "0"},
                                                    {"step", Takes::scalar, "1"},
                                                    {"dtype", Takes::dtype, "null"}};
inline constexpr OpSignature arange_op =
    indexing("arange", arange_parameters, infer_arange,
             "`start + i * step` short of `stop`: i64 from three integers, or else f32.", TypeClass::number);

inline constexpr OpParameter from_list_parameters[] = {{"values", Takes::integers}};
inline constexpr OpSignature from_list_op = indexing("from_list", from_list_parameters, infer_from_list,
                                                     "An i64 tensor of rank 1 that holds the constants `values`.");

}  // namespace detail

inline Tensor gather(const TensorOperand& x, std::int64_t dim, const Tensor& index) {
  return detail::apply(detail::gather_op, {x, dim, index});
}
inline Tensor scatter(const TensorOperand& x, std::int64_t dim, const Tensor& index, const Operand& src) {
  return detail::apply(detail::scatter_op, {x, dim, index, src});
}
inline Tensor index_select(const TensorOperand& x, std::int64_t dim, const Tensor& index) {
  return detail::apply(detail::index_select_op, {x, dim, index});
}
inline Tensor index_copy(const TensorOperand& x, std::int64_t dim, const Tensor& index, const Tensor& src) {
  return detail::apply(detail::index_copy_op, {x, dim, index, src});
}
inline Tensor index_add(const TensorOperand& x, std::int64_t dim, const Tensor& index, const Tensor& src) {
  return detail::apply(detail::index_add_op, {x, dim, index, src});
}
inline Tensor one_hot(const TensorOperand& x, IntOperand num_classes) {
  return detail::apply(detail::one_hot_op, {x, num_classes});
}

struct FullOptions {
  DType dtype = f32;
};
inline Tensor full(const Shape& shape, const Scalar& value, FullOptions options = {}) {
  return detail::apply_all(detail::full_op, {shape, value, options.dtype}, value.where)[0];
}
inline Tensor zeros(const Shape& shape, DType dtype = f32, Location where = Location::current()) {
  return full(shape, Scalar(0, where), {.dtype = dtype});
}

struct ArangeOptions {
  Scalar start = 0;
  Scalar step = 1;
  std::optional<DType> dtype{};
};
inline Tensor arange(const Scalar& stop, const ArangeOptions& options = {}) {
  return detail::apply(detail::arange_op, {stop, options.start, options.step, options.dtype});
}

inline Tensor from_list(const std::vector<std::int64_t>& values, Location where = Location::current()) {
  return detail::apply_all(detail::from_list_op, {values}, where)[0];
}

}  // namespace tilery

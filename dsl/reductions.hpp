// Reductions, and ops that work along the rows of a tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "apply.hpp"

namespace tilery {
namespace detail {

void infer_reduction(Inference& call);
void infer_along_dim(Inference& call);
void infer_norm(Inference& call);
void infer_sort(Inference& call);

constexpr OpSignature reduction(std::string_view name, std::span<const OpParameter> parameters,
                                void (*infer)(Inference&), TypeClass accepts, std::string_view summary) {
  return {name, OpKind::reduction, parameters, infer, accepts, Gives::promoted, nullptr, summary};
}

/// After inference `dim` is a list, and has every dim if it was none.
inline constexpr OpParameter var_parameters[] = {
    {"x"}, {"dim", Takes::integers, "null"}, {"keepdim", Takes::flag, "false"}, {"correction", Takes::number, "1"}};
inline constexpr std::span reduce_parameters = std::span(var_parameters).first(3);
inline constexpr OpSignature sum_op =
    reduction("sum", reduce_parameters, infer_reduction, TypeClass::any, "The sum. Integers and bools give i64.");
inline constexpr OpSignature prod_op =
    reduction("prod", reduce_parameters, infer_reduction, TypeClass::any, "The product. Integers and bools give i64.");
inline constexpr OpSignature mean_op =
    reduction("mean", reduce_parameters, infer_reduction, TypeClass::floating, "The mean; NaN of no elements.");
inline constexpr OpSignature amax_op = reduction("amax", reduce_parameters, infer_reduction, TypeClass::any,
                                                 "The greatest element, or NaN if any is. Needs at least one.");
inline constexpr OpSignature amin_op = reduction("amin", reduce_parameters, infer_reduction, TypeClass::any,
                                                 "The least element, or NaN if any is. Needs at least one.");
inline constexpr OpSignature var_op =
    reduction("var", var_parameters, infer_reduction, TypeClass::floating,
              "The sum of squared distances from the mean, over `max(n - correction, 0)`.");

inline constexpr OpSignature argmax_op =
    reduction("argmax", reduce_parameters, infer_reduction, TypeClass::number,
              "The i64 position of the first NaN, or else the first greatest; row-major over all dims.");
inline constexpr OpSignature argmin_op =
    reduction("argmin", reduce_parameters, infer_reduction, TypeClass::number,
              "The i64 position of the first NaN, or else the first least; row-major over all dims.");

inline constexpr OpParameter along_parameters[] = {{"x"}, {"dim", Takes::integer, "-1"}};
inline constexpr OpSignature cumsum_op = reduction("cumsum", along_parameters, infer_along_dim, TypeClass::any,
                                                   "The inclusive running sum. Integers and bools give i64.");
inline constexpr OpSignature softmax_op = reduction("softmax", along_parameters, infer_along_dim, TypeClass::floating,
                                                    "`exp(d) / sum(exp(d))` with `d = x - amax(x)`.");
inline constexpr OpSignature log_softmax_op =
    reduction("log_softmax", along_parameters, infer_along_dim, TypeClass::floating,
              "`d - log(sum(exp(d)))` with `d = x - amax(x)`.");

inline constexpr OpParameter layer_norm_parameters[] = {
    {"x"}, {"weight", Takes::tensor, "null"}, {"bias", Takes::tensor, "null"}, {"eps", Takes::operand, "1e-5"}};
inline constexpr OpSignature layer_norm_op =
    reduction("layer_norm", layer_norm_parameters, infer_norm, TypeClass::floating,
              "`(x - mean) / sqrt(var + eps) * weight + bias` over the last dim.");

inline constexpr OpParameter rms_norm_parameters[] = {
    {"x"}, {"weight", Takes::tensor, "null"}, {"eps", Takes::operand, "1e-6"}};
inline constexpr OpSignature rms_norm_op = reduction("rms_norm", rms_norm_parameters, infer_norm, TypeClass::floating,
                                                     "`x / sqrt(mean(x * x) + eps) * weight` over the last dim.");

inline constexpr OpParameter sort_parameters[] = {
    {"x"}, {"dim", Takes::integer, "-1"}, {"descending", Takes::flag, "false"}};
inline constexpr OpSignature sort_op = reduction("sort", sort_parameters, infer_sort, TypeClass::number,
                                                 "The values and i64 indices of a stable sort. NaN is the greatest.");

inline constexpr OpParameter topk_parameters[] = {
    {"x"}, {"k", Takes::extent}, {"dim", Takes::integer, "-1"}, {"largest", Takes::flag, "true"}};
inline constexpr OpSignature topk_op =
    reduction("topk", topk_parameters, infer_sort, TypeClass::number,
              "The first `k` values and indices of `sort` with `descending = largest`.");

}  // namespace detail

/// One dim, a list of dims, or `all`.
struct Dims {
  Dims(All /*all*/ = {}) {}
  template <std::integral T>
  Dims(T dim) : list(std::vector<std::int64_t>{detail::to_int64(dim)}) {}
  Dims(std::initializer_list<std::int64_t> dims) : list(dims) {}
  Dims(std::vector<std::int64_t> dims) : list(std::move(dims)) {}

  std::optional<std::vector<std::int64_t>> list{};
};

struct ReduceOptions {
  Dims dim = all;
  bool keepdim = false;
};
inline Tensor sum(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::sum_op, {x, options.dim.list, options.keepdim});
}
inline Tensor prod(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::prod_op, {x, options.dim.list, options.keepdim});
}
inline Tensor mean(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::mean_op, {x, options.dim.list, options.keepdim});
}
inline Tensor amax(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::amax_op, {x, options.dim.list, options.keepdim});
}
inline Tensor amin(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::amin_op, {x, options.dim.list, options.keepdim});
}
inline Tensor argmax(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::argmax_op, {x, options.dim.list, options.keepdim});
}
inline Tensor argmin(const TensorOperand& x, const ReduceOptions& options = {}) {
  return detail::apply(detail::argmin_op, {x, options.dim.list, options.keepdim});
}

struct VarOptions {
  Dims dim = all;
  bool keepdim = false;
  Scalar correction = 1;
};
inline Tensor var(const TensorOperand& x, const VarOptions& options = {}) {
  return detail::apply(detail::var_op, {x, options.dim.list, options.keepdim, options.correction});
}

struct RowOptions {
  std::int64_t dim = -1;
};
inline Tensor cumsum(const TensorOperand& x, RowOptions options = {}) {
  return detail::apply(detail::cumsum_op, {x, options.dim});
}
inline Tensor softmax(const TensorOperand& x, RowOptions options = {}) {
  return detail::apply(detail::softmax_op, {x, options.dim});
}
inline Tensor log_softmax(const TensorOperand& x, RowOptions options = {}) {
  return detail::apply(detail::log_softmax_op, {x, options.dim});
}

struct LayerNormOptions {
  std::optional<Tensor> weight{};
  std::optional<Tensor> bias{};
  detail::ScalarOrTensor eps = 1e-5;
};
inline Tensor layer_norm(const TensorOperand& x, const LayerNormOptions& options = {}) {
  return detail::apply(detail::layer_norm_op, {x, options.weight, options.bias, options.eps});
}

struct RmsNormOptions {
  std::optional<Tensor> weight{};
  detail::ScalarOrTensor eps = 1e-6;
};
inline Tensor rms_norm(const TensorOperand& x, const RmsNormOptions& options = {}) {
  return detail::apply(detail::rms_norm_op, {x, options.weight, options.eps});
}

struct Sorted {
  Tensor values;
  Tensor indices;
};

struct SortOptions {
  std::int64_t dim = -1;
  bool descending = false;
};
inline Sorted sort(const TensorOperand& x, SortOptions options = {}) {
  const auto results = detail::apply_all(detail::sort_op, {x, options.dim, options.descending}, x.value.where);
  return {results[0], results[1]};
}

struct TopkOptions {
  std::int64_t dim = -1;
  bool largest = true;
};
inline Sorted topk(const TensorOperand& x, IntOperand k, TopkOptions options = {}) {
  const auto results = detail::apply_all(detail::topk_op, {x, k, options.dim, options.largest}, x.value.where);
  return {results[0], results[1]};
}

}  // namespace tilery

// Ops that rearrange elements. They go by row-major order, whatever the strides.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "apply.hpp"
#include "reductions.hpp"

namespace tilery {
namespace detail {

void infer_reshape(Inference& call);
void infer_permute(Inference& call);
void infer_transpose(Inference& call);
void infer_squeeze(Inference& call);
void infer_unsqueeze(Inference& call);
void infer_expand(Inference& call);
void infer_repeat(Inference& call);
void infer_slice(Inference& call);
void infer_narrow(Inference& call);
void infer_unfold(Inference& call);
void infer_split(Inference& call);
void infer_cat(Inference& call);
void infer_pad(Inference& call);
void infer_triangle(Inference& call);

constexpr OpSignature shape_op(std::string_view name, std::span<const OpParameter> parameters,
                               void (*infer)(Inference&), std::string_view summary) {
  return {.name = name, .kind = OpKind::shape, .parameters = parameters, .infer = infer, .summary = summary};
}

inline constexpr OpParameter reshape_parameters[] = {
    {"x"}, {"shape", Takes::extents}, {"valid_shape", Takes::extents, "null"}};
inline constexpr OpSignature reshape_op = shape_op("reshape", reshape_parameters, infer_reshape,
                                                   "The valid elements in another shape, of which one entry may be -1. "
                                                   "With `valid_shape`, `shape` is only the bound.");

inline constexpr OpParameter permute_parameters[] = {{"x"}, {"dims", Takes::integers}};
inline constexpr OpSignature permute_op =
    shape_op("permute", permute_parameters, infer_permute, "Dim `i` of the result is dim `dims[i]` of `x`.");

inline constexpr OpParameter transpose_parameters[] = {{"x"}, {"dim0", Takes::integer}, {"dim1", Takes::integer}};
inline constexpr OpSignature transpose_op =
    shape_op("transpose", transpose_parameters, infer_transpose, "Swaps two dims.");

inline constexpr OpParameter squeeze_parameters[] = {{"x"}, {"dim", Takes::integers}};
inline constexpr OpSignature squeeze_op =
    shape_op("squeeze", squeeze_parameters, infer_squeeze, "Drops dims of extent 1.");

inline constexpr OpParameter unsqueeze_parameters[] = {{"x"}, {"dim", Takes::integer}};
inline constexpr OpSignature unsqueeze_op =
    shape_op("unsqueeze", unsqueeze_parameters, infer_unsqueeze, "Adds an extent of 1, at `dim` of the result.");

inline constexpr OpSignature expand_op = shape_op("expand", std::span(reshape_parameters).first(2), infer_expand,
                                                  "Broadcasts to `shape`, where -1 keeps an extent.");

inline constexpr OpParameter repeat_parameters[] = {{"x"}, {"repeats", Takes::extents}};
inline constexpr OpSignature repeat_op = shape_op("repeat", repeat_parameters, infer_repeat,
                                                  "Lays copies of `x` side by side. Extra counts add leading dims.");

/// After inference `start` and `stop` are set, counted from the front, and clipped. Likewise `start` of `narrow`.
inline constexpr OpParameter slice_parameters[] = {{"x"},
                                                   {"dim", Takes::integer, "0"},
                                                   {"start", Takes::extent, "null"},
                                                   {"stop", Takes::extent, "null"},
                                                   {"step", Takes::integer, "1"}};
inline constexpr OpSignature slice_op =
    shape_op("slice", slice_parameters, infer_slice,
             "Python's slice, with a positive step: a negative bound counts from the end, and bounds are clipped.");

inline constexpr OpParameter narrow_parameters[] = {
    {"x"}, {"dim", Takes::integer}, {"start", Takes::extent}, {"length", Takes::extent}};
inline constexpr OpSignature narrow_op =
    shape_op("narrow", narrow_parameters, infer_narrow, "`length` elements from `start`, which must fit.");

inline constexpr OpParameter unfold_parameters[] = {
    {"x"}, {"dim", Takes::integer}, {"size", Takes::extent}, {"step", Takes::integer, "1"}};
inline constexpr OpSignature unfold_op =
    shape_op("unfold", unfold_parameters, infer_unfold,
             "Windows of `size` elements, `step` apart: `dim` counts them, and a new last dim runs within each.");

inline constexpr OpParameter split_parameters[] = {{"x"}, {"sizes", Takes::extents}, {"dim", Takes::integer, "0"}};
inline constexpr OpSignature split_op =
    shape_op("split", split_parameters, infer_split, "One result for each of `sizes`, which add up to the extent.");

inline constexpr OpParameter cat_parameters[] = {{"tensors", Takes::tensors}, {"dim", Takes::integer, "0"}};
inline constexpr OpSignature cat_op =
    shape_op("cat", cat_parameters, infer_cat, "Joins tensors along `dim`, and promotes them.");

inline constexpr OpParameter pad_parameters[] = {{"x"}, {"pads", Takes::extents}, {"value", Takes::scalar, "0"}};
inline constexpr OpSignature pad_op =
    shape_op("pad", pad_parameters, infer_pad,
             "Surrounds `x` with `value`. `pads` holds (before, after) pairs, last dim first.");

inline constexpr OpParameter triangle_parameters[] = {{"x"}, {"diagonal", Takes::extent, "0"}};
inline constexpr OpSignature tril_op =
    shape_op("tril", triangle_parameters, infer_triangle,
             "Keeps `column - row <= diagonal` in the last two dims, and zeroes the rest.");
inline constexpr OpSignature triu_op =
    shape_op("triu", triangle_parameters, infer_triangle,
             "Keeps `column - row >= diagonal` in the last two dims, and zeroes the rest.");

}  // namespace detail

struct ReshapeOptions {
  Shape valid_shape{};
};
inline Tensor reshape(const TensorOperand& x, const Shape& shape, const ReshapeOptions& options = {}) {
  const Shape& valid = options.valid_shape;
  return detail::apply(detail::reshape_op, {x, shape, valid.empty() ? detail::Input() : detail::Input(valid)});
}

inline Tensor permute(const TensorOperand& x, const std::vector<std::int64_t>& dims) {
  return detail::apply(detail::permute_op, {x, dims});
}
inline Tensor transpose(const TensorOperand& x, std::int64_t dim0, std::int64_t dim1) {
  return detail::apply(detail::transpose_op, {x, dim0, dim1});
}
inline Tensor squeeze(const TensorOperand& x, const Dims& dim) {
  return detail::apply(detail::squeeze_op, {x, dim.list});
}
inline Tensor unsqueeze(const TensorOperand& x, std::int64_t dim) {
  return detail::apply(detail::unsqueeze_op, {x, dim});
}
inline Tensor expand(const TensorOperand& x, const Shape& shape) {
  return detail::apply(detail::expand_op, {x, shape});
}
inline Tensor repeat(const TensorOperand& x, const Shape& repeats) {
  return detail::apply(detail::repeat_op, {x, repeats});
}

struct SliceOptions {
  std::int64_t dim = 0;
  std::optional<Int> start{};
  std::optional<Int> stop{};
  std::int64_t step = 1;
};
inline Tensor slice(const TensorOperand& x, const SliceOptions& options = {}) {
  return detail::apply(detail::slice_op, {x, options.dim, options.start, options.stop, options.step});
}

inline Tensor narrow(const TensorOperand& x, std::int64_t dim, IntOperand start, IntOperand length) {
  return detail::apply(detail::narrow_op, {x, dim, start, length});
}

struct UnfoldOptions {
  std::int64_t step = 1;
};
inline Tensor unfold(const TensorOperand& x, std::int64_t dim, IntOperand size, UnfoldOptions options = {}) {
  return detail::apply(detail::unfold_op, {x, dim, size, options.step});
}

struct DimOptions {
  std::int64_t dim = 0;
};
inline std::vector<Tensor> split(const TensorOperand& x, const Shape& sizes, DimOptions options = {}) {
  return detail::apply_all(detail::split_op, {x, sizes, options.dim}, x.value.where);
}
inline Tensor cat(const std::vector<Tensor>& tensors, DimOptions options = {}, Location where = Location::current()) {
  return detail::apply_all(detail::cat_op, {tensors, options.dim}, where)[0];
}

struct PadOptions {
  Scalar value = 0;
};
inline Tensor pad(const TensorOperand& x, const Shape& pads, const PadOptions& options = {}) {
  return detail::apply(detail::pad_op, {x, pads, options.value});
}

struct TriangleOptions {
  Int diagonal = 0;
};
inline Tensor tril(const TensorOperand& x, const TriangleOptions& options = {}) {
  return detail::apply(detail::tril_op, {x, options.diagonal});
}
inline Tensor triu(const TensorOperand& x, const TriangleOptions& options = {}) {
  return detail::apply(detail::triu_op, {x, options.diagonal});
}

}  // namespace tilery

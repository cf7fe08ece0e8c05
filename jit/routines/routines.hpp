// Precompiled steps for the ops that are not lane-wise. Each takes any strides and empty extents, and splits large
// work over the idle cores. An index is i32 or i64. One that is out of range throws an `Error` with its value and the
// extent, before any access through it; the caller adds the op and the source line.
#pragma once

#include "jit/step/core.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail::routines {

/// The first `values.extents[dim]` elements of the stable sort of `x` along `dim`, and their i64 indices.
void top_k(const TensorRef& x, int dim, bool descending, const TensorRef& values, const TensorRef& indices, Core& core);

/// `x` and `y` are both f32 or both i64.
void running_sum(const TensorRef& x, int dim, const TensorRef& y, Core& core);

/// Throws for the first entry of `index` that is not below `extent`.
void check_indices(const TensorRef& index, std::int64_t extent);

/// `dim` may also be a last dim of `x` that `index` and `y` lack.
void gather(const TensorRef& x, int dim, const TensorRef& index, const TensorRef& y, Core& core);
void index_select(const TensorRef& x, int dim, const TensorRef& index, const TensorRef& y, Core& core);

/// Keeps the rounding error of a sum in f32 small.
inline constexpr std::int64_t rows_in_a_sum = 256;
/// Sums the f32 rows that a `gather` along a further last dim of `x` would give, without storing them. `index` is
/// [..., n, width], is equal along its last dim, and has been checked. `sums` has a row for each `rows_in_a_sum` of the
/// n.
void sum_picked_rows(const TensorRef& x, const TensorRef& index, const TensorRef& sums, Core& core);

/// These update `y` in place, and touch only the elements that `index` names.
void scatter(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core);
void index_copy(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core);
void index_add(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core);

/// `y[i] = start + i * step`, computed in f64. `y` is f32, of rank 1.
void arange(double start, double step, const TensorRef& y, Core& core);

/// `y = x` for equal dtypes and extents, by blocks that are transposed in registers. For tensors whose adjacent
/// elements lie along different dims.
void transpose_copy(const TensorRef& x, const TensorRef& y, Core& core);

}  // namespace tilery::detail::routines

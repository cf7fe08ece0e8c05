// The reference for each primitive op. It shares no code with the lowering, so that each checks the other.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/verify/op_call.hpp"

namespace tilery::detail {

/// The results of a primitive op or of `empty`. They may be views of its operands.
[[nodiscard]] std::vector<Array> evaluate_op(const OpCall& call);

// By the kind of the op.
[[nodiscard]] Array evaluate_elementwise(const OpCall& call);
[[nodiscard]] std::vector<Array> evaluate_reduction(const OpCall& call);
[[nodiscard]] std::vector<Array> evaluate_shape_op(const OpCall& call);
[[nodiscard]] Array evaluate_indexing(const OpCall& call);
[[nodiscard]] Array evaluate_matmul(const OpCall& call);

/// An operand of an elementwise op: converted to the promoted dtype, widened, and broadcast to the result.
[[nodiscard]] Array elementwise_operand(const OpCall& call, const Argument& argument);

/// The dims that a reduction or a row op works along.
[[nodiscard]] Sizes dims_along(const OpCall& call);

/// Calls `visit(place, entry)` for each element that an indexing op picks or places. `place` is its row-major position
/// in `x` if its index were 0, and `entry` is the position of that index in `index`. The calls follow the row-major
/// order of the picked tensor, or of `src`.
void for_each_indexed(const OpCall& call, FunctionRef<void(std::int64_t, std::int64_t)> visit);
/// The shape of that tensor.
[[nodiscard]] Sizes indexed_shape(const OpCall& call);
/// Calls `visit` with the row-major position in `x` of each element that the op picks or places.
void for_each_target(const OpCall& call, FunctionRef<void(std::int64_t)> visit);

/// An operand of a matmul as [batch..., rows, columns], transposed if asked for, but not yet broadcast.
[[nodiscard]] Array matrix_operand(const OpCall& call, std::string_view name);
/// The row-major elements of `a @ b` for f32 operands of that form, summed in f64.
[[nodiscard]] std::vector<double> product_in_f64(const Array& a, const Array& b);

}  // namespace tilery::detail

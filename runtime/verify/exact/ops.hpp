// The reference for each primitive op. It shares no code with the lowering, so that each checks the other.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/verify/op_call.hpp"

namespace tilery::detail {

enum class Extreme : std::uint8_t { least, greatest };
enum class Scale : std::uint8_t { linear, logarithmic };
enum class Centre : std::uint8_t { zero, mean };
enum class Triangle : std::uint8_t { lower, upper };

Array exact_by_scalar_rule(const OpCall& call);
Array exact_where(const OpCall& call);
Array exact_clamp(const OpCall& call);
Array exact_cast(const OpCall& call);
Array exact_bitcast(const OpCall& call);

Array exact_sum(const OpCall& call);
Array exact_product(const OpCall& call);
Array exact_mean(const OpCall& call);
Array exact_variance(const OpCall& call);
Array exact_extreme(const OpCall& call, Extreme which);
Array exact_position(const OpCall& call, Extreme which);
Array exact_running_sum(const OpCall& call);
Array exact_softmax(const OpCall& call, Scale scale);
Array exact_norm(const OpCall& call, Centre around);
std::vector<Array> exact_sort(const OpCall& call);

Array exact_reshape(const OpCall& call);
Array exact_permute(const OpCall& call);
Array exact_transpose(const OpCall& call);
Array exact_expand(const OpCall& call);
Array exact_repeat(const OpCall& call);
Array exact_slice(const OpCall& call);
Array exact_narrow(const OpCall& call);
Array exact_unfold(const OpCall& call);
std::vector<Array> exact_split(const OpCall& call);
Array exact_cat(const OpCall& call);
Array exact_pad(const OpCall& call);
Array exact_triangle(const OpCall& call, Triangle kept);

Array exact_pick(const OpCall& call);
Array exact_place(const OpCall& call);
Array exact_index_add(const OpCall& call);
Array exact_one_hot(const OpCall& call);
Array exact_full(const OpCall& call);
Array exact_arange(const OpCall& call);
Array exact_list(const OpCall& call);
/// NaN in every float dtype, so that a read before the first store shows.
Array poisoned(const OpCall& call);

Array exact_matmul(const OpCall& call);

/// The dims that an op with the argument `dim` works along.
[[nodiscard]] Sizes dims_along(const OpCall& call);
/// The last argument of `sort` and of `topk`.
[[nodiscard]] inline bool sorts_descending(const Node& node) { return std::get<bool>(node.args.back()); }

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

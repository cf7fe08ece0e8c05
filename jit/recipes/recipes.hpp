// Each composite op in terms of simpler ones, written in the DSL. `decompose` traces them.
#pragma once

#include <vector>

#include "dsl/apply.hpp"

namespace tilery::detail {

/// Gives a tensor with the rank and the elements of `result`, which is the op's. It is cast to that dtype afterwards.
using Spell = Tensor(const Arguments& args, const Value& result);
/// Whether the node is simple enough as it is.
using IsSimple = bool(const Graph& graph, const Node& node);

struct Recipe {
  Spell* spell = nullptr;
  IsSimple* is_simple = nullptr;
  bool is_join = false;  ///< It stores its parts into new memory, and is left to `decompose_joins`.
};

Spell spell_accumulation, spell_extreme, spell_mean, spell_var, spell_argmax, spell_argmin;
Spell spell_softmax, spell_log_softmax, spell_layer_norm, spell_rms_norm;
Spell spell_matmul, spell_wide_scan, spell_arange, spell_tril, spell_triu, spell_repeat, spell_cat, spell_pad;
Spell spell_quantize, spell_quantized_matmul;
IsSimple is_simple_quantize, is_simple_quantized_matmul;
IsSimple is_simple_matmul, is_wide_scan, is_simple_arange;

/// `x` in that dtype, with no node if it has it.
[[nodiscard]] Tensor converted(const Tensor& x, DType dtype);

/// `x` with exactly these extents, and without the readings and checks of the op `reshape`.
[[nodiscard]] Tensor reshaped(const Tensor& x, const Extents& extents);

/// 0, 1, 2 and so on along one dim of `x`, shaped to broadcast against it. They are i32 where that is known to do.
[[nodiscard]] Tensor positions_along(const Tensor& x, int dim);

[[nodiscard]] Extents extents_of(const Tensor& x);

/// Appends a node whose one result is given rather than inferred.
Tensor append_unchecked(const OpSignature& op, const Tensor& x, const std::vector<Argument>& other_args, Value result);

/// Whether a `pad` to these extents is best done by a fill of all of it and a copy, which a loop can chain.
[[nodiscard]] bool is_small_tile(const ExprPool& exprs, const Extents& extents);

/// The name of the memory in which a `cat` or `pad` is put together.
inline constexpr const char* joined_name = "joined";

}  // namespace tilery::detail

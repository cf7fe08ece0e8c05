// Each composite op in terms of simpler ones, written in the DSL. `decompose` traces them.
#pragma once

#include <span>

#include "dsl/apply.hpp"

namespace tilery::detail {

struct Recipe {
  const OpSignature& op;
  /// Gives a tensor with the rank and the elements of `result`, which is the op's. It is cast to that dtype afterwards.
  Tensor (*spell)(const Arguments& args, const Value& result);
  /// Whether the node is simple enough as it is.
  bool (*is_simple)(const Graph& graph, const Node& node) = nullptr;
};

[[nodiscard]] std::span<const Recipe> reduction_recipes();
[[nodiscard]] std::span<const Recipe> other_recipes();
[[nodiscard]] std::span<const Recipe> join_recipes();

/// `x` in that dtype, with no node if it has it.
[[nodiscard]] Tensor converted(const Tensor& x, DType dtype);

/// `x` with exactly these extents, and without the readings and checks of the op `reshape`.
[[nodiscard]] Tensor reshaped(const Tensor& x, const Extents& extents);

/// 0, 1, 2 and so on along one dim of `x`, shaped to broadcast against it. They are i32 where that is known to do.
[[nodiscard]] Tensor positions_along(const Tensor& x, int dim);

[[nodiscard]] Extents extents_of(const Tensor& x);

/// Appends a node whose one result is given rather than inferred.
Tensor append_unchecked(const OpSignature& op, const Tensor& x, const std::vector<Argument>& other_args, Value result);

}  // namespace tilery::detail

// All that the compiler knows of each op.
#pragma once

#include <string_view>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/graph/op_traits.hpp"
#include "jit/recipes/recipes.hpp"

namespace tilery::detail {

struct OpLowering;

/// An op has a lowering, or a recipe, or a recipe that prepares for its lowering. A library op needs neither.
struct OpRow {
  const OpSignature& op;
  void (*lower)(const OpLowering&) = nullptr;
  OpTraits traits{};
  Recipe recipe{};
};

/// Throws if the op has no row.
[[nodiscard]] OpRow row_of(const OpSignature& op);

/// Every op that a user can call, primitive or of the library.
[[nodiscard]] std::vector<const OpSignature*> all_ops();

/// The one of those with that name, or null.
[[nodiscard]] const OpSignature* find_op(std::string_view name);

[[nodiscard]] inline bool is_view(const Node& node) { return row_of(*node.op).traits.is_view; }

/// Whether some elements of its inputs make it raise an error.
[[nodiscard]] bool can_fail(const Graph& graph, const Node& node);

}  // namespace tilery::detail

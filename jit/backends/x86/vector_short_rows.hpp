// A row of one or two vectors gives a long body too little to overlap, so several rows go through it side by side.
#pragma once

#include <memory>

#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// How many rows of the usual length should go side by side. 1 if the loop does not gain from it.
[[nodiscard]] int rows_side_by_side(const Loop& loop, int vector_count, int lanes);

/// The same loop with its outer section in the body, so that each copy of the body can belong to another row.
[[nodiscard]] Loop without_outer_section(const Loop& loop);

/// Runs `groups`, each of whose outer steps is `rows` rows of the usual length, where it can, and else `plain`.
[[nodiscard]] std::unique_ptr<const CompiledLoop> with_row_groups(const Loop& loop, int rows,
                                                                  std::unique_ptr<const CompiledLoop> plain,
                                                                  std::unique_ptr<const CompiledLoop> groups);

}  // namespace tilery::detail::lanes

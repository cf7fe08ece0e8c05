// Small programs run on one core in the order of their text, which would hide a wrong proof of independence. These
// functions put the work that the compiler holds to be independent in another order.
#pragma once

#include <optional>

#include "jit/compile.hpp"

namespace tilery::fuzz {

/// Both take a graph that has been through all passes, and give nothing if they have nothing to reorder.
[[nodiscard]] std::optional<detail::Graph> with_parallel_loops_reversed(detail::Graph graph);
/// Runs each super kernel as if side by side, and of the statements that are ready always the last.
[[nodiscard]] std::optional<detail::Plan> with_super_kernels_reordered(const detail::Graph& graph,
                                                                       const std::vector<detail::Layout>& layouts,
                                                                       const detail::CompileOptions& options);

}  // namespace tilery::fuzz

#pragma once

#include <set>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/plan/plan.hpp"
#include "jit/step/compile_options.hpp"

namespace tilery::detail {

/// Turns views into strides, fuses the other ops into steps, and generates their code. Needs a graph that is
/// decomposed and carries no tensors, and a layout for each parameter. The plan's buffers have no places yet.
[[nodiscard]] Plan lower(Graph graph, const std::vector<Layout>& layouts, const CompileOptions& options,
                         const TunedTiles& tiles, const std::set<ValueId>& sums_of_two_products = {});

}  // namespace tilery::detail

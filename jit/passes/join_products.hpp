#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Makes one product of the small ones that share an input and have constant weights, outside loops and branches:
///     q = x @ wq; k = x @ wk   =>   q, k = split(x @ cat(wq, wk))
/// That saves a step, or a pass over `x`, for each. Large products stay: they would gain nothing, lose their epilogues,
/// and have their weights held once more. Results change only by rounding.
[[nodiscard]] Graph join_products(Graph graph);

}  // namespace tilery::detail

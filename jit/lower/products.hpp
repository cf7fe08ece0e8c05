#pragma once

#include <set>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// The results of the additions and subtractions of two float products. An FMA would round one product and not the
/// other, and `a * a - b * b` would not be 0 for equal `a` and `b`. Only the whole graph shows them all, since one of
/// the products may be made by an earlier step, or once for all launches.
[[nodiscard]] std::set<ValueId> sums_of_two_products(const Graph& graph);

}  // namespace tilery::detail

// The order in which the dims of views lie in memory. It decides speed alone, so guesses stand in for unknown extents.
#pragma once

#include <span>
#include <vector>

#include "jit/plan/view.hpp"

namespace tilery::detail {

/// Dims, the outermost first.
using DimOrder = std::vector<int>;

/// The order of the first `count` dims in most of the memory of views with equal extents. In doubt it is the given one.
[[nodiscard]] DimOrder order_in_memory(const ExprPool& exprs, std::span<const View* const> views, int count);

/// Rearranges the first dims of each view.
void reorder_dims(std::span<View* const> views, const DimOrder& order);

/// Takes a dim out, and renumbers the later ones.
void drop_dim(DimOrder& order, int dropped);

/// Gives `view` the strides that leave no gaps when its dims lie in this order.
void lay_out(ExprPool& exprs, View& view, const DimOrder& order);

/// Puts the dims, but for a last one that is reduced, in the order of memory and merges those that it can. If the views
/// disagree on the dim with adjacent elements, both candidates end up among the last two.
void follow_memory(ExprPool& exprs, std::span<View* const> views, bool reduces);

/// A guess at the elements that a view touches. One that is broadcast counts once.
[[nodiscard]] double typical_size(const ExprPool& exprs, const View& view);

}  // namespace tilery::detail

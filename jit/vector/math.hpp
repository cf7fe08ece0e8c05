// The math functions. docs/accuracy.md gives their errors.
#pragma once

#include "jit/vector/values.hpp"

namespace tilery::detail::lanes {

/// A function of any argument, as one `formula` node where that is enough.
Floats apply_formula(Formula formula, Floats x);
Floats apply_formula(Formula formula, Floats x, Floats y);

/// What a `formula` node computes, in the other primitives.
Floats expand_formula(LaneGraph& graph, const Node& formula);

Floats pow(Floats base, Floats exponent);

}  // namespace tilery::detail::lanes

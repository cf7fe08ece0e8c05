// `floor_divide`, `remainder` and `fmod` in vector code, wherever their operands allow it.
#pragma once

#include "jit/vector/lane_calls.hpp"

namespace tilery::detail::lanes {

/// Only lanes whose quotient is huge or not finite call C++.
Floats divide(Division kind, Floats a, Floats b);

/// A constant divisor takes multiplies and shifts. Any other calls C++ for each lane, which also reports a zero.
Longs divide(Division kind, Longs a, Longs b);

}  // namespace tilery::detail::lanes

// The few operations that are too rare or too long for generated code, and so call C++.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/vector/values.hpp"

namespace tilery::detail::lanes {

enum class Division { fmod, remainder, floor_divide };

/// Lanes outside the mask get an unspecified result, and cost little.
Floats call_where(Mask mask, Division kind, Floats a, Floats b);
Longs call(Division kind, Longs a, Longs b);
Longs pow(Longs base, Longs exponent);

/// For arguments too large for the vector formulas. Lanes that hold +0 get an unspecified result, and cost little.
Floats huge_sin(Floats x);
Floats huge_cos(Floats x);

Floats to_floats(Longs value);

/// Truncates and saturates. NaN gives 0.
Longs to_longs(Floats value);

/// The name of the op that divided by zero, or null. Generated code has no unwind tables, so nothing may throw.
using Fault = const char*;

using LaneWords = const std::uint32_t*;

/// What a `call` node runs.
struct LaneFunction {
  Fault (*run)(LaneWords a, LaneWords b, LaneWords c, LaneWords d, std::uint32_t* results, int count) noexcept;
  std::string_view purpose;  ///< For `explain`. Empty if the function is vector code itself.
  bool skips_zeros = false;  ///< It need not run if all of `a` is 0.
};

[[nodiscard]] const LaneFunction& function_of(const Node& call);

}  // namespace tilery::detail::lanes

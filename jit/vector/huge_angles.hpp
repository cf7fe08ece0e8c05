// The sine and cosine of arguments that are too large for the vector formulas.
#pragma once

#include <cstdint>

namespace tilery::detail::lanes {

inline constexpr float huge_angle = 0x1p16F;

/// Takes and gives the bits of floats. An argument below `huge_angle` in magnitude gives an unspecified result.
void sines_of_huge_angles(const std::uint32_t* angles, std::uint32_t* results, int count, bool as_cosines) noexcept;

}  // namespace tilery::detail::lanes

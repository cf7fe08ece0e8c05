#pragma once

#include <cstdint>
#include <vector>

#include "jit/backends/portable/vector_instructions.hpp"

namespace tilery::detail::lanes {

/// Long enough to hide the cost of a call, and short enough that several values stay in the L1 cache.
inline constexpr int strip_lanes = 1024;

/// The three in the middle are all the frame, with the row pitches of their kinds of value.
enum BaseIndex { constant_base, invariant_base, outer_base, strip_base, first_stream_base };

using Instructions = std::vector<Instruction>;

/// A loop as lists of instructions.
struct Listing {
  Instructions invariant{}, outer{}, finish{};
  Instructions body{};  ///< For a vector or more. It reads and writes adjacent words where they lie.
  Instructions tail{};  ///< For any count.
  std::vector<int> in_place_streams{}, stored_streams{};
  std::vector<Node> prefetches{};  ///< Only with a formula. Beside other instructions they cost more than they gain.
  std::vector<std::uint32_t> constants{};

  bool accumulates = false;  ///< The body then needs whole vectors.
  int frame_words = 0;
};

[[nodiscard]] Listing make_listing(const Loop& loop);

}  // namespace tilery::detail::lanes

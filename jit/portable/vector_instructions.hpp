// The precompiled functions that the Highway executor strings together.
#pragma once

#include <array>
#include <cstdint>

#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// Instructions work on whole groups of lanes. A value that is the same in every lane takes one group.
inline constexpr int group_lanes = 32;

/// Where an instruction finds the words of a value.
struct Register {
  int base = 0;      ///< In `Strip::bases`.
  int offset = 0;    ///< In words.
  int per_lane = 0;  ///< 0 if all groups are the same one, else 1.
};

/// The lanes at hand.
struct Strip {
  std::uint32_t** bases;
  const Cursor* cursors;
  std::int64_t outer = 0, position = 0;
  int count = 1;
  Fault fault = nullptr;

  [[nodiscard]] std::uint32_t* words(const Register& value) const { return bases[value.base] + value.offset; }
};

struct Instruction {
  using Function = void (*)(const Instruction&, Strip&);

  Function run = nullptr;
  Node node{};
  Register result{};  ///< For a reduction, its partial results.
  std::array<Register, max_arguments> arguments{};
};

/// For an arithmetic node or a reduction, on the best instruction set of this CPU.
[[nodiscard]] Instruction::Function arithmetic_function(const Node& node);

/// Combines the partial results of a reduction and stores them.
[[nodiscard]] Instruction::Function finishing_function(const Node& reduction);

/// For a load or a store.
[[nodiscard]] Instruction::Function memory_function(const Node& node);

}  // namespace tilery::detail::lanes

// The precompiled functions that the Highway executor strings together.
#pragma once

#include <array>
#include <cstddef>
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

struct Base {
  std::uint32_t* words;
  std::ptrdiff_t row_pitch;
};

/// The lanes at hand: `count` from `position` on, in each of `rows` outer steps from `outer` on.
struct Strip {
  Base* bases;
  const Cursor* cursors;
  std::int64_t outer = 0, position = 0;
  int rows = 1, count = 1;
  Fault fault = nullptr;

  [[nodiscard]] std::uint32_t* words(const Register& value, int row) const {
    return bases[value.base].words + row * bases[value.base].row_pitch + value.offset;
  }

  template <class Element>
  [[nodiscard]] Element* first_element(int stream, int row) const {
    const Cursor& cursor = cursors[stream];
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<Element*>(cursor.address + (outer + row) * cursor.outer_stride +
                                      position * cursor.inner_stride);
  }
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

[[nodiscard]] Instruction::Function formula_function(const Node& node);

/// Combines the partial results of a reduction and stores them.
[[nodiscard]] Instruction::Function finishing_function(const Node& reduction);

/// For a load or a store.
[[nodiscard]] Instruction::Function memory_function(const Node& node, Stride stride);

}  // namespace tilery::detail::lanes

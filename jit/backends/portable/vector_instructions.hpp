// The precompiled functions that the Highway executor strings together.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// Instructions are fastest on whole groups of lanes. A value that is the same in every lane takes one group.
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

/// Fetches what later strips will touch, a group at a time, so that memory works while the instructions compute.
struct Lookahead {
  static constexpr int max_streams = 6;

  struct Stream {
    std::uintptr_t next;
    int group_bytes;
  };

  void fetch_group() {
    for (int index = 0; index < count; ++index) {
      Stream& stream = streams[index];
      // NOLINTBEGIN(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(stream.next));
      if (stream.group_bytes > 64) __builtin_prefetch(reinterpret_cast<const void*>(stream.next + 64));
      // NOLINTEND(performance-no-int-to-ptr)
      stream.next += stream.group_bytes;
    }
  }

  std::array<Stream, max_streams> streams;
  int count = 0;
};

/// The lanes at hand: `count` from `position` on, in each of `rows` outer steps from `outer` on.
struct Strip {
  Base* bases;
  const Cursor* cursors;
  std::int64_t outer = 0, position = 0;
  int rows = 1, count = 1;
  Fault fault = nullptr;
  Lookahead* ahead = nullptr;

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
  bool fetches = false;  ///< For a formula: it takes so long that it must keep the `Lookahead` going.
};

/// Two ops that run as one instruction: `second(first(a, b), c)`, or with `swaps`, `second(c, first(a, b))`.
struct OpPair {
  Op first, second;
  bool swaps = false;

  bool operator==(const OpPair&) const = default;
};

/// The node of a pair has `first` as its `combine`, and its place here as its `immediate`.
inline constexpr auto op_pairs = std::to_array<OpPair>({
    {Op::add_f32, Op::add_f32},
    {Op::add_f32, Op::sub_f32},
    {Op::add_f32, Op::sub_f32, true},
    {Op::add_f32, Op::mul_f32},
    {Op::sub_f32, Op::add_f32},
    {Op::sub_f32, Op::sub_f32},
    {Op::sub_f32, Op::sub_f32, true},
    {Op::sub_f32, Op::mul_f32},
    {Op::mul_f32, Op::mul_f32},
    {Op::max_f32, Op::min_f32, true},
    {Op::add_f32, Op::max_f32, true},
});

/// From this count on, no instruction but an `accumulate` touches a word beyond the count.
[[nodiscard]] int lanes_of_a_vector();

/// For arithmetic, an `inner_position`, an `accumulate` or a `reduce`, on the best instruction set of this CPU.
/// A `reduce` with two arguments sums their products.
[[nodiscard]] Instruction::Function arithmetic_function(const Node& node);

[[nodiscard]] Instruction::Function formula_function(const Node& node);

/// Combines the partial results of a reduction and stores them.
[[nodiscard]] Instruction::Function finishing_function(const Node& reduction);

/// For a load or a store. A store whose `combine` is `to_bf16` does that first.
[[nodiscard]] Instruction::Function memory_function(const Node& node, Stride stride);

}  // namespace tilery::detail::lanes

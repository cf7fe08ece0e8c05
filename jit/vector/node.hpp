// The primitives of the vector IR. Every value is a vector of untyped 32-bit words: an i64 is two values, and a mask
// is all ones or all zeros in each lane.
#pragma once

#include <array>
#include <cstdint>

namespace tilery::detail {

enum class Rounding { trunc, nearest_even, floor, ceil };

namespace lanes {

enum class Op : std::uint8_t {
  constant,  ///< The bits of `immediate`.
  load,
  store,   ///< An i64 has two arguments, and the format `low`.
  reduce,  ///< Combines the lanes with `combine`, whose identity is `immediate`. An i64 has two arguments.
  call,    ///< Runs the `LaneFunction` of `immediate` on each valid lane.

  // Only in a program.
  index,      ///< Half of the value of an operand without memory.
  high_half,  ///< Of an i64 `reduce`, which itself stands for the low half.
  pair,       ///< Names the halves of an i64. It is never an argument.

  // Only in a loop.
  cursor_word,  ///< The word that lies `immediate` bytes into the stream's `Cursor`.
  inner_position,
  outer_position,
  accumulate,  ///< Combines each lane into its word of a stream, with `combine`. The words are padded to whole lines.
  prefetch,    ///< What lies `immediate` elements ahead.

  add_f32,
  sub_f32,
  mul_f32,
  div_f32,
  mul_add,      ///< a * b + c. This and the next two round once or twice, as the CPU can.
  mul_sub,      ///< a * b - c
  neg_mul_add,  ///< c - a * b
  sqrt,
  round,        ///< `immediate` is a `Rounding`.
  min_f32,      ///< a < b ? a : b, so b if either is NaN.
  max_f32,      ///< a > b ? a : b
  minimum_f32,  ///< NaN if either is NaN.
  maximum_f32,
  eq_f32,
  ne_f32,
  lt_f32,
  le_f32,

  to_i32,  ///< Truncates. Unspecified for values that do not fit.
  from_i32,
  to_f16,  ///< Rounds, and gives the 16 bits.
  from_f16,
  to_bf16,  ///< Rounds, and gives the 16 bits as the upper half. With an `immediate` of 1, a NaN has a lower half of 0.
  formula,  ///< `immediate` is a `Formula`.

  add_i32,
  sub_i32,
  mul_i32,
  mul_high,  ///< The upper word of the unsigned product.
  min_i32,
  max_i32,
  eq_i32,
  gt_i32,
  add_u8,  ///< This and the next three work on each of the four bytes.
  sub_u8,
  min_u8,
  max_u8,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< By the second argument, or by `immediate` if there is none. From 32 on, all bits are shifted out.
  shift_right,
  shift_right_signed,
  select,  ///< a ? b : c, where a is a mask.
};

/// How a lane lies in memory. A stored value must fit. `low` and `high` are the halves of an i64. `upper` is the
/// upper half of the word, as for bf16.
enum class Format : std::uint8_t { word, u8, i8, u16, f16, upper, low, high };

enum class Formula {
  exp,
  exp_of_nonpositive,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  sin,
  cos,
  tanh,
  erf,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  // These take two arguments.
  pow,
  short_fmod,  ///< For a finite divisor and a quotient below 2^23.
};

constexpr int element_bytes(Format format) {
  constexpr std::array bytes = {4, 1, 1, 2, 2, 2, 8, 8};
  return bytes[static_cast<std::size_t>(format)];
}

/// The part of an element that a load or store touches.
constexpr int accessed_bytes(Format format) { return element_bytes(format) == 8 ? 4 : element_bytes(format); }
constexpr int accessed_offset(Format format) { return format == Format::high ? 4 : 0; }

inline constexpr std::int32_t upper_half = -0x10000;

inline constexpr int none = -1;
inline constexpr int max_arguments = 4;

struct Node {
  Op op = Op::constant;
  Format format = Format::word;
  Op combine = Op::constant;
  bool bypasses_cache = false;  ///< For a store.
  int stream = none;            ///< An operand in a program, and a stream in a loop.
  std::uint32_t immediate = 0;
  std::array<int, max_arguments> arguments = {none, none, none, none};  ///< Earlier nodes.

  [[nodiscard]] int arity() const {
    int count = 0;
    while (count < max_arguments && arguments[count] != none) ++count;
    return count;
  }

  bool operator==(const Node&) const = default;
};

/// Calls `visit` with each argument, by reference.
template <class AnyNode, class Visit>
void for_each_argument(AnyNode& node, const Visit& visit) {
  for (auto& argument : node.arguments) {
    if (argument != none) visit(argument);
  }
}

inline constexpr int arithmetic_ops = static_cast<int>(Op::select) - static_cast<int>(Op::add_f32) + 1;

constexpr bool is_arithmetic(Op op) { return op >= Op::add_f32; }
constexpr bool has_effect(Op op) {
  return op == Op::store || op == Op::reduce || op == Op::accumulate || op == Op::prefetch;
}

}  // namespace lanes
}  // namespace tilery::detail

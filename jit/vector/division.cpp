#include "jit/vector/division.hpp"

#include <bit>
#include <limits>
#include <optional>

#include "jit/vector/math.hpp"

namespace tilery::detail::lanes {
namespace {

/// What the formulas below need of `Ints` and of `Longs`.
template <class Whole>
struct Width;

template <>
struct Width<Ints> {
  static constexpr int bits = 32;
  static Ints constant(Ints beside, std::uint64_t value) {
    return {*beside.graph(), beside.graph()->constant(static_cast<std::uint32_t>(value))};
  }
};

template <>
struct Width<Longs> {
  static constexpr int bits = 64;
  static Longs constant(Longs beside, std::uint64_t value) {
    return {Width<Ints>::constant(beside.low, value), Width<Ints>::constant(beside.low, value >> 32)};
  }
};

// The complement of a negative number is not negative, and its quotient is the complement of the floor. That leaves one
// bit to spare, with which a reciprocal that is rounded up fits the width and is exact for every dividend.
template <class Whole>
Whole floor_by_positive(Whole a, std::uint64_t divisor) {
  constexpr int bits = Width<Whole>::bits;
  const auto number = [&](std::uint64_t value) { return Width<Whole>::constant(a, value); };
  const int shift = static_cast<int>(std::bit_width(divisor)) - 1;
  if (std::has_single_bit(divisor)) return a >> number(shift);
  __extension__ const auto reciprocal = static_cast<std::uint64_t>((__uint128_t{1} << (bits + shift)) / divisor + 1);
  const Whole sign = a >> number(bits - 1);
  return (product_high(a ^ sign, number(reciprocal)) >> number(shift)) ^ sign;
}

// The sums wrap, so the lowest value needs no case of its own, as either operand.
template <class Whole>
Whole divide_by_constant(Division kind, Whole a, std::int64_t divisor) {
  const auto number = [&](std::uint64_t value) { return Width<Whole>::constant(a, value); };
  const std::uint64_t size = divisor < 0 ? 0 - static_cast<std::uint64_t>(divisor) : divisor;
  const Whole quotient = floor_by_positive(a, size);
  const Whole rest = std::has_single_bit(size) ? a & number(size - 1) : a - quotient * number(size);
  if (kind == Division::fmod) return select(less(a, number(0)) & is_nonzero(rest), rest - number(size), rest);
  if (divisor > 0) return kind == Division::remainder ? rest : quotient;
  return kind == Division::remainder ? select(is_nonzero(rest), rest - number(size), rest)
                                     : select(is_nonzero(rest), ~quotient, -quotient);
}

std::optional<std::int64_t> constant_of(Longs value) {
  const LaneGraph& graph = *value.low.graph();
  const auto low = graph.constant_at(value.low.id()), high = graph.constant_at(value.high.id());
  if (!low || !high) return std::nullopt;
  return static_cast<std::int64_t>(std::uint64_t{*high} << 32 | *low);
}

Floats with_sign(Floats magnitude, Ints sign) { return from_bits(bits_of(abs(magnitude)) | (sign & sign_bit)); }

Floats divide_with_short_quotient(Division kind, Floats a, Floats b) {
  const Floats rest = apply_formula(Formula::short_fmod, a, b);
  if (kind == Division::fmod) return rest;
  const Ints signs = bits_of(a) ^ bits_of(b);
  const Mask rounds_down = is_nonzero(rest) & (signs >> 31);
  if (kind == Division::remainder) return with_sign(select(rounds_down, rest + b, rest), bits_of(b));
  // The floor of a rounded quotient can be one too high, so this takes the exact remainder off first.
  return with_sign(round((a - rest) / b, Rounding::nearest_even) + to_floats(rounds_down), signs);
}

}  // namespace

Floats divide(Division kind, Floats a, Floats b) {
  const float longest = kind == Division::floor_divide ? 0x1p21F : 0x1p23F;
  const Mask is_short = less(abs(a), abs(b) * longest) & less(abs(b), std::numeric_limits<float>::infinity());
  return select(is_short, divide_with_short_quotient(kind, a, b), call_where(~is_short, kind, a, b));
}

Longs divide(Division kind, Longs a, Longs b) {
  const std::int64_t divisor = constant_of(b).value_or(0);
  if (divisor == 0) return call(kind, a, b);
  // Only -1 can take a quotient out of the range of its dividend.
  const bool stays_in_words = fits_word(a) && fits_word(b) && divisor != -1;
  return stays_in_words ? widen(divide_by_constant(kind, a.low, divisor)) : divide_by_constant(kind, a, divisor);
}

}  // namespace tilery::detail::lanes

// i64 arithmetic works on pairs of words. A true mask is -1, so subtracting one adds a carry.
#include "jit/vector/values.hpp"

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

Mask below_unsigned(Ints a, Ints b) { return less(a ^ sign_bit, b ^ sign_bit); }

/// The upper word of an unsigned product, by long multiplication with 16-bit digits.
Ints product_high(Ints a, Ints b) {
  const auto low = [](Ints value) { return value & 0xffff; };
  const auto high = [](Ints value) { return shift_unsigned(value, 16); };
  const Ints first = high(a) * low(b) + high(low(a) * low(b));
  const Ints second = low(a) * high(b) + low(first);
  return high(a) * high(b) + high(first) + high(second);
}

/// A count in [0, 64), or else 64.
Ints shift_count(Longs count) { return select(equal((count.low & ~63) | count.high, 0), count.low, 64); }

}  // namespace

LaneGraph& first_graph(std::initializer_list<LaneGraph*> graphs) {
  for (LaneGraph* const graph : graphs) {
    if (graph != nullptr) return *graph;
  }
  throw Error("internal error: a primitive has only literals");
}

Longs widen(Ints value) { return {value, value >> 31}; }

bool fits_word(Longs value) { return value.high.id() == widen(value.low).high.id(); }

Longs operator+(Longs a, Longs b) {
  const Ints low = a.low + b.low;
  return {low, a.high + b.high - below_unsigned(low, a.low)};
}

Longs operator-(Longs a, Longs b) { return {a.low - b.low, a.high - b.high + below_unsigned(a.low, b.low)}; }

Longs operator*(Longs a, Longs b) {
  return {a.low * b.low, product_high(a.low, b.low) + a.low * b.high + a.high * b.low};
}

// A negative count shifts every bit out of a word, which leaves only the terms that apply.
Longs operator<<(Longs a, Longs count) {
  const Ints bits = shift_count(count);
  return {a.low << bits, (a.high << bits) | shift_unsigned(a.low, 32 - bits) | (a.low << (bits - 32))};
}

Longs operator>>(Longs a, Longs count) {
  const Ints bits = shift_count(count);
  const Ints near = shift_unsigned(a.low, bits) | (a.high << (32 - bits));
  return {select(less(bits, 32), near, a.high >> (bits - 32)), a.high >> bits};
}

Mask less(Longs a, Longs b) { return less(a.high, b.high) | (equal(a.high, b.high) & below_unsigned(a.low, b.low)); }

}  // namespace tilery::detail::lanes

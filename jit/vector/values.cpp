// i64 arithmetic works on pairs of words. A true mask is -1, so subtracting one adds a carry.
#include "jit/vector/values.hpp"

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

Mask below_unsigned(Ints a, Ints b) { return less(a ^ sign_bit, b ^ sign_bit); }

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

Longs product_high(Longs a, Longs b) {
  const Ints zero = a.low & 0;
  const auto product = [](Ints x, Ints y) { return Longs{x * y, product_high(x, y)}; };
  const Longs first = product(a.high, b.low) + Longs{product_high(a.low, b.low), zero};
  const Longs second = product(a.low, b.high) + Longs{first.low, zero};
  return product(a.high, b.high) + Longs{first.high, zero} + Longs{second.high, zero};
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

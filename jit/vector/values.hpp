// Typed views of the nodes of a `LaneGraph`, so that formulas read as formulas.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>

#include "jit/vector/lane_graph.hpp"

namespace tilery::detail::lanes {

/// A node read as f32 or i32, or a literal, which becomes a constant of the graph that it meets.
template <class Number>
class Words {
 public:
  Words(LaneGraph& graph, int id) : graph_(&graph), id_(id) {}
  Words(Number literal) : literal_(literal) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] LaneGraph* graph() const { return graph_; }
  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] int id_in(LaneGraph& graph) const {
    return graph_ != nullptr ? id_ : graph.constant(std::bit_cast<std::uint32_t>(literal_));
  }

 private:
  LaneGraph* graph_ = nullptr;
  int id_ = none;
  Number literal_{};
};

using Floats = Words<float>;
using Ints = Words<std::int32_t>;
using Mask = Ints;

/// The first that is not null. A primitive needs an argument that is not a literal.
LaneGraph& first_graph(std::initializer_list<LaneGraph*> graphs);

template <class Result, Op op, class... Arguments>
Result primitive(Arguments... arguments) {
  LaneGraph& graph = first_graph({arguments.graph()...});
  Node node{.op = op};
  int position = 0;
  ((node.arguments[position++] = arguments.id_in(graph)), ...);
  return {graph, graph.add(node)};
}

template <Op op>
Ints shifted(Ints a, int count) {
  return primitive<Ints, op>(a, Ints(count));
}

inline Ints bits_of(Floats x) { return {*x.graph(), x.id()}; }
inline Floats from_bits(Ints bits) { return {*bits.graph(), bits.id()}; }

#include "jit/vector/operators-inl.hpp"

inline Floats round(Floats x, Rounding rounding) {
  const auto mode = static_cast<std::uint32_t>(rounding);
  return {*x.graph(), x.graph()->add({.op = Op::round, .immediate = mode, .arguments = {x.id(), none, none, none}})};
}

/// Every CPU that code is generated for has FMA.
inline Floats exact_mul_add(Floats a, Floats b, Floats c) { return mul_add(a, b, c); }

/// i64 lanes.
struct Longs {
  Ints low, high;
};

Longs widen(Ints value);

/// Whether the value is known to come from `widen`.
bool fits_word(Longs value);

Longs operator+(Longs a, Longs b);
Longs operator-(Longs a, Longs b);
Longs operator*(Longs a, Longs b);
Longs operator<<(Longs a, Longs count);
Longs operator>>(Longs a, Longs count);
Mask less(Longs a, Longs b);

/// The upper half of the unsigned product.
inline Ints product_high(Ints a, Ints b) { return primitive<Ints, Op::mul_high>(a, b); }
Longs product_high(Longs a, Longs b);

inline Longs operator&(Longs a, Longs b) { return {a.low & b.low, a.high & b.high}; }
inline Longs operator|(Longs a, Longs b) { return {a.low | b.low, a.high | b.high}; }
inline Longs operator^(Longs a, Longs b) { return {a.low ^ b.low, a.high ^ b.high}; }
inline Longs operator~(Longs a) { return {~a.low, ~a.high}; }
inline Longs operator-(Longs a) { return {-a.low, is_nonzero(a.low) - a.high}; }
inline Mask equal(Longs a, Longs b) { return equal(a.low, b.low) & equal(a.high, b.high); }
inline Mask less_equal(Longs a, Longs b) { return ~less(b, a); }
inline Mask is_nonzero(Longs a) { return is_nonzero(a.low | a.high); }

inline Longs select(Mask condition, Longs a, Longs b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
}

inline Longs minimum(Longs a, Longs b) { return select(less(a, b), a, b); }
inline Longs maximum(Longs a, Longs b) { return select(less(a, b), b, a); }
inline Longs abs(Longs a) { return select(a.high >> 31, -a, a); }

}  // namespace tilery::detail::lanes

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

template <class Result, class... Arguments>
Result primitive(Op op, Arguments... arguments) {
  LaneGraph& graph = first_graph({arguments.graph()...});
  Node node{.op = op};
  int position = 0;
  ((node.arguments[position++] = arguments.id_in(graph)), ...);
  return {graph, graph.add(node)};
}

inline constexpr std::int32_t sign_bit = INT32_MIN;

inline Ints bits_of(Floats x) { return {*x.graph(), x.id()}; }
inline Floats from_bits(Ints bits) { return {*bits.graph(), bits.id()}; }

inline Ints operator+(Ints a, Ints b) { return primitive<Ints>(Op::add_i32, a, b); }
inline Ints operator-(Ints a, Ints b) { return primitive<Ints>(Op::sub_i32, a, b); }
inline Ints operator*(Ints a, Ints b) { return primitive<Ints>(Op::mul_i32, a, b); }
inline Ints operator&(Ints a, Ints b) { return primitive<Ints>(Op::bit_and, a, b); }
inline Ints operator|(Ints a, Ints b) { return primitive<Ints>(Op::bit_or, a, b); }
inline Ints operator^(Ints a, Ints b) { return primitive<Ints>(Op::bit_xor, a, b); }
inline Ints operator~(Ints a) { return a ^ -1; }
inline Ints operator-(Ints a) { return 0 - a; }
inline Ints operator<<(Ints a, Ints count) { return primitive<Ints>(Op::shift_left, a, count); }
inline Ints operator>>(Ints a, Ints count) { return primitive<Ints>(Op::shift_right_signed, a, count); }
inline Ints shift_unsigned(Ints a, Ints count) { return primitive<Ints>(Op::shift_right, a, count); }
inline Ints minimum(Ints a, Ints b) { return primitive<Ints>(Op::min_i32, a, b); }
inline Ints maximum(Ints a, Ints b) { return primitive<Ints>(Op::max_i32, a, b); }
inline Ints select(Mask condition, Ints a, Ints b) { return primitive<Ints>(Op::select, condition, a, b); }
inline Mask equal(Ints a, Ints b) { return primitive<Mask>(Op::eq_i32, a, b); }
inline Mask less(Ints a, Ints b) { return primitive<Mask>(Op::gt_i32, b, a); }
inline Mask less_equal(Ints a, Ints b) { return ~less(b, a); }
inline Mask is_nonzero(Ints a) { return ~equal(a, 0); }
inline Ints abs(Ints a) { return maximum(a, -a); }

inline Floats operator+(Floats a, Floats b) { return primitive<Floats>(Op::add_f32, a, b); }
inline Floats operator-(Floats a, Floats b) { return primitive<Floats>(Op::sub_f32, a, b); }
inline Floats operator*(Floats a, Floats b) { return primitive<Floats>(Op::mul_f32, a, b); }
inline Floats operator/(Floats a, Floats b) { return primitive<Floats>(Op::div_f32, a, b); }
inline Floats operator-(Floats a) { return from_bits(bits_of(a) ^ sign_bit); }
inline Floats mul_add(Floats a, Floats b, Floats c) { return primitive<Floats>(Op::mul_add, a, b, c); }
inline Floats sqrt(Floats a) { return primitive<Floats>(Op::sqrt, a); }
inline Floats abs(Floats a) { return from_bits(bits_of(a) & ~sign_bit); }
inline Floats minimum(Floats a, Floats b) { return primitive<Floats>(Op::minimum_f32, a, b); }
inline Floats maximum(Floats a, Floats b) { return primitive<Floats>(Op::maximum_f32, a, b); }
inline Floats clamp(Floats x, float low, float high) { return minimum(maximum(x, low), high); }
inline Floats select(Mask condition, Floats a, Floats b) { return primitive<Floats>(Op::select, condition, a, b); }
inline Mask equal(Floats a, Floats b) { return primitive<Mask>(Op::eq_f32, a, b); }
inline Mask less(Floats a, Floats b) { return primitive<Mask>(Op::lt_f32, a, b); }
inline Mask less_equal(Floats a, Floats b) { return primitive<Mask>(Op::le_f32, a, b); }
inline Mask is_nonzero(Floats a) { return primitive<Mask>(Op::ne_f32, a, Floats(0)); }
inline Mask is_nan(Floats a) { return primitive<Mask>(Op::ne_f32, a, a); }
inline Floats to_floats(Ints a) { return primitive<Floats>(Op::from_i32, a); }
inline Ints to_ints(Floats a) { return primitive<Ints>(Op::to_i32, a); }

inline Floats round(Floats x, Rounding rounding) {
  const auto mode = static_cast<std::uint32_t>(rounding);
  return {*x.graph(), x.graph()->add({.op = Op::round, .immediate = mode, .arguments = {x.id(), none, none, none}})};
}

/// i64 lanes.
struct Longs {
  Ints low, high;
};

Longs widen(Ints value);
Longs operator+(Longs a, Longs b);
Longs operator-(Longs a, Longs b);
Longs operator*(Longs a, Longs b);
Longs operator<<(Longs a, Longs count);
Longs operator>>(Longs a, Longs count);
Mask less(Longs a, Longs b);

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

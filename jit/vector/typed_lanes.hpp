// Between the `Lanes` of a program and the words that hold them. An i8 or u8 is an i32 within its range, and a
// `boolean` is a mask.
#pragma once

#include "jit/vector/program.hpp"
#include "jit/vector/values.hpp"

namespace tilery::detail::lanes {

inline Floats floats_of(Lanes value) { return {value.program->graph(), value.id}; }
inline Ints ints_of(Lanes value) { return {value.program->graph(), value.id}; }

/// For any integer dtype.
inline Longs longs_of(Lanes value) {
  if (value.dtype != i64) return widen(ints_of(value));
  LaneGraph& graph = value.program->graph();
  return {{graph, graph[value.id].arguments[0]}, {graph, graph[value.id].arguments[1]}};
}

template <class Number>
Lanes lanes_of(VectorProgram& program, Words<Number> value, DType dtype) {
  return {&program, value.id(), dtype};
}

/// A narrower dtype takes the low half.
inline Lanes lanes_of(VectorProgram& program, Longs value, DType dtype) {
  return {&program, dtype == i64 ? program.graph().add(Op::pair, value.low.id(), value.high.id()) : value.low.id(),
          dtype};
}

/// Brings an i8 or u8 back into its range, as an overflow does.
inline Lanes wrapped(Lanes value) {
  if (value.dtype == i8) value.id = (ints_of(value) << 24 >> 24).id();
  if (value.dtype == u8) value.id = (ints_of(value) & 0xff).id();
  return value;
}

/// Calls `visit` with the value as `Floats`, `Longs` or `Ints`.
template <class Visit>
auto visit_words(Lanes value, const Visit& visit) {
  if (is_float(value.dtype)) return visit(floats_of(value));
  return value.dtype == i64 ? visit(longs_of(value)) : visit(ints_of(value));
}

/// Between an f16 or bf16, held in f32, and its 16 bits. For bf16 they are the upper half, and the lower one is junk.
inline Ints half_bits(Floats value, DType dtype) {
  return dtype == f16 ? primitive<Ints, Op::to_f16>(value) : primitive<Ints, Op::to_bf16>(value);
}
inline Floats half_value(Ints bits, DType dtype) {
  return dtype == f16 ? primitive<Floats, Op::from_f16>(bits) : from_bits(bits & upper_half);
}

}  // namespace tilery::detail::lanes

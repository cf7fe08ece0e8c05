#include "dsl/error.hpp"
#include "jit/vector/lane_calls.hpp"
#include "jit/vector/program.hpp"
#include "jit/vector/typed_lanes.hpp"

namespace tilery::detail {
namespace {

using lanes::Floats, lanes::Ints;
using lanes::floats_of, lanes::ints_of, lanes::longs_of, lanes::lanes_of, lanes::visit_words, lanes::wrapped;

Lanes float_to_integer(Lanes value, DType dtype, Rounding rounding) {
  VectorProgram& program = *value.program;
  // The conversions truncate.
  const Floats x = rounding == Rounding::trunc ? floats_of(value) : round(floats_of(value), rounding);
  if (dtype == i64) return lanes_of(program, to_longs(x), dtype);
  const Floats number = select(is_nan(x), 0, x);
  if (dtype == i8) return lanes_of(program, to_ints(clamp(number, -128, 127)), dtype);
  if (dtype == u8) return lanes_of(program, to_ints(clamp(number, 0, 255)), dtype);
  return lanes_of(program, select(less(number, 0x1p31F), to_ints(maximum(number, -0x1p31F)), INT32_MAX), dtype);
}

Lanes convert(Lanes value, DType dtype, Rounding rounding) {
  VectorProgram& program = *value.program;
  if (value.dtype == dtype || (is_float(value.dtype) && is_float(dtype))) return {&program, value.id, dtype};
  if (dtype == boolean) return lanes_of(program, visit_words(value, [](auto x) { return is_nonzero(x); }), dtype);
  if (is_float(value.dtype)) return float_to_integer(value, dtype, rounding);
  if (value.dtype == boolean) value = lanes_of(program, ints_of(value) & 1, u8);
  if (is_float(dtype)) return lanes_of(program, to_floats(longs_of(value)), dtype);
  return wrapped(lanes_of(program, longs_of(value), dtype));
}

}  // namespace

Lanes promote(Lanes value, DType dtype) { return convert(value, dtype, Rounding::trunc); }

Lanes cast(Lanes value, DType dtype, Rounding rounding) {
  const Lanes converted = convert(value, dtype, rounding);
  if (!is_half(dtype)) return converted;
  return lanes_of(*value.program, half_value(half_bits(floats_of(converted), dtype), dtype), dtype);
}

Lanes bitcast(Lanes value, DType dtype) {
  if (size_of(value.dtype) != size_of(dtype)) throw Error("bitcast: {} and {} differ in size", value.dtype, dtype);
  if (is_byte_integer(dtype)) return cast(value, dtype);
  if (!is_half(dtype)) return {value.program, value.id, dtype};
  Ints bits = half_bits(floats_of(value), value.dtype);
  if (value.dtype != dtype) bits = dtype == bf16 ? bits << 16 : shift_unsigned(bits, 16);
  return lanes_of(*value.program, half_value(bits, dtype), dtype);
}

}  // namespace tilery::detail

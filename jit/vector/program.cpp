#include "jit/vector/program.hpp"

#include <limits>

#include "dsl/error.hpp"
#include "jit/vector/typed_lanes.hpp"

namespace tilery::detail {
namespace {

using namespace lanes;

Format format_of(DType dtype) {
  if (dtype == i64) return Format::low;
  if (dtype == i8) return Format::i8;
  if (dtype == bf16) return Format::upper;
  if (size_of(dtype) == 1) return Format::u8;
  return size_of(dtype) == 2 ? Format::u16 : Format::word;
}

Longs read_halves(LaneGraph& graph, Op op, int operand) {
  const auto half = [&](Format format) {
    return Ints(graph, graph.add({.op = op, .format = format, .stream = operand}));
  };
  return {half(Format::low), half(Format::high)};
}

Op combining_op(Reduction reduction, bool of_floats) {
  switch (reduction) {
    case Reduction::sum: return of_floats ? Op::add_f32 : Op::add_i32;
    case Reduction::product: return of_floats ? Op::mul_f32 : Op::mul_i32;
    case Reduction::maximum: return of_floats ? Op::maximum_f32 : Op::max_i32;
    default: return of_floats ? Op::minimum_f32 : Op::min_i32;
  }
}

template <class Number>
Number identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<Number>;
  switch (reduction) {
    case Reduction::sum: return 0;
    case Reduction::product: return 1;
    case Reduction::maximum: return Limits::has_infinity ? -Limits::infinity() : Limits::min();
    default: return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
}

/// The identity of an i64 follows from its op.
std::uint32_t identity_bits(Reduction reduction, DType dtype) {
  if (is_float(dtype)) return std::bit_cast<std::uint32_t>(identity_of<float>(reduction));
  if (dtype == i8) return static_cast<std::uint32_t>(identity_of<std::int8_t>(reduction));
  return dtype == u8 ? identity_of<std::uint8_t>(reduction) : identity_of<std::int32_t>(reduction);
}

}  // namespace

int VectorProgram::add_operand(VectorOperand operand) {
  operands_.push_back(operand);
  return static_cast<int>(operands_.size()) - 1;
}

Lanes VectorProgram::load(int operand) {
  const DType dtype = operands_.at(operand).dtype;
  if (dtype == i64) return lanes_of(*this, read_halves(graph_, Op::load, operand), dtype);
  const Ints bits(graph_, graph_.add({.op = Op::load, .format = format_of(dtype), .stream = operand}));
  if (size_of(dtype) == 2) return lanes_of(*this, half_value(bits, dtype), dtype);
  return lanes_of(*this, dtype == boolean ? less(0, bits) : bits, dtype);
}

Lanes VectorProgram::index(int operand) {
  return lanes_of(*this, read_halves(graph_, Op::index, operand), operands_.at(operand).dtype);
}

Lanes VectorProgram::float_constant(float value, DType dtype) {
  return {this, graph_.constant(std::bit_cast<std::uint32_t>(value)), dtype};
}

Lanes VectorProgram::integer_constant(std::int64_t value, DType dtype) {
  if (is_float(dtype)) return float_constant(static_cast<float>(value), dtype);
  if (dtype == boolean) value = value != 0 ? -1 : 0;
  const auto word = [&](int shift) {
    return Ints(graph_, graph_.constant(static_cast<std::uint32_t>(value >> shift)));
  };
  return wrapped(lanes_of(*this, Longs{word(0), word(32)}, dtype));
}

Lanes VectorProgram::reduce(Reduction reduction, Lanes value) {
  const bool is_extreme = reduction == Reduction::maximum || reduction == Reduction::minimum;
  if (!is_extreme && !is_float(value.dtype) && value.dtype != i64) {
    throw Error("internal error: a sum or product takes f32 or i64, not {}", value.dtype);
  }
  if (value.dtype == boolean) return cast(reduce(reduction, cast(value, u8)), boolean);
  Node node{.op = Op::reduce,
            .combine = combining_op(reduction, is_float(value.dtype)),
            .immediate = identity_bits(reduction, value.dtype),
            .arguments = {value.id, none, none, none}};
  if (value.dtype != i64) return {this, graph_.add(node), value.dtype};
  node.arguments = graph_[value.id].arguments;
  const Ints low(graph_, graph_.add(node));
  return lanes_of(*this, Longs{low, primitive<Ints, Op::high_half>(low)}, i64);
}

void VectorProgram::store(int operand, Lanes value, bool overwrites_input) {
  const DType dtype = operands_.at(operand).dtype;
  if (value.dtype != dtype) throw Error("internal error: {} is stored to an operand of {}", value.dtype, dtype);
  Node node{.op = Op::store, .format = format_of(dtype), .stream = operand, .arguments = {value.id, none, none, none}};
  if (dtype == i64) node.arguments = graph_[value.id].arguments;
  if (dtype == boolean) node.arguments[0] = (ints_of(value) & 1).id();
  if (size_of(dtype) == 2) node.arguments[0] = half_bits(floats_of(value), dtype).id();
  stores_.push_back({graph_.add(node), overwrites_input});
}

}  // namespace tilery::detail

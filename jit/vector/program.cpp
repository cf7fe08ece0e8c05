#include "jit/vector/program.hpp"

#include <limits>

#include "dsl/error.hpp"
#include "jit/vector/typed_lanes.hpp"

namespace tilery::detail {
namespace {

using namespace lanes;

Format format_of(DType dtype) {
  switch (dtype) {
    case f32:
    case i32: return Format::word;
    case f16: return Format::u16;
    case bf16: return Format::upper;
    case i64: return Format::low;
    case i8: return Format::i8;
    case u8:
    case boolean: break;
  }
  return Format::u8;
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

std::uint32_t identity_bits(Reduction reduction, DType dtype) {
  if (is_float(dtype)) return std::bit_cast<std::uint32_t>(identity_of<float>(reduction));
  if (dtype == i8) return static_cast<std::uint32_t>(identity_of<std::int8_t>(reduction));
  return dtype == u8 ? identity_of<std::uint8_t>(reduction) : identity_of<std::int32_t>(reduction);
}

/// `high` is `none`, but for a sum or product in i64.
Ints reduce_words(LaneGraph& graph, Reduction reduction, DType dtype, int low, int high = none) {
  return {graph, graph.add({.op = Op::reduce,
                            .combine = combining_op(reduction, is_float(dtype)),
                            .immediate = identity_bits(reduction, dtype),
                            .arguments = {low, high, none, none}})};
}

/// Loops are fast at reducing words, and at summing them in i64, so all but a product is put in those terms.
Longs reduce_longs(LaneGraph& graph, Reduction reduction, Longs value) {
  const auto in_word = [&](Ints words) { return reduce_words(graph, reduction, i32, words.id()); };
  const auto in_long = [&](Longs longs) {
    const Ints low = reduce_words(graph, reduction, i64, longs.low.id(), longs.high.id());
    return Longs{low, primitive<Ints, Op::high_half>(low)};
  };
  if (reduction == Reduction::product) return in_long(value);
  if (reduction == Reduction::sum) {
    const Longs lower = widen(value.low);
    const Longs total = in_long(lower);
    return fits_word(value) ? total : Longs{total.low, total.high + in_word(value.high - lower.high)};
  }
  // The upper halves decide, and among their equals the lower ones, which have no sign.
  const Ints high = in_word(value.high);
  const Ints contender =
      select(equal(value.high, high), value.low ^ sign_bit, Ints(identity_of<std::int32_t>(reduction)));
  return {in_word(contender) ^ sign_bit, high};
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
  if (is_half(dtype)) return lanes_of(*this, half_value(bits, dtype), dtype);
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
  if (value.dtype == i64) return lanes_of(*this, reduce_longs(graph_, reduction, longs_of(value)), i64);
  return lanes_of(*this, reduce_words(graph_, reduction, value.dtype, value.id), value.dtype);
}

void VectorProgram::store(int operand, Lanes value, bool overwrites_input) {
  const DType dtype = operands_.at(operand).dtype;
  if (value.dtype != dtype) throw Error("internal error: {} is stored to an operand of {}", value.dtype, dtype);
  lanes::Node node{
      .op = Op::store, .format = format_of(dtype), .stream = operand, .arguments = {value.id, none, none, none}};
  if (dtype == i64) node.arguments = graph_[value.id].arguments;
  if (dtype == boolean) node.arguments[0] = (ints_of(value) & 1).id();
  if (is_half(dtype)) node.arguments[0] = half_bits(floats_of(value), dtype).id();
  stores_.push_back({graph_.add(node), overwrites_input});
}

}  // namespace tilery::detail

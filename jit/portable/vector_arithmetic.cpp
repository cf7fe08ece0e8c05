#include <algorithm>
#include <utility>

#include "jit/portable/matmul_targets.hpp"
#include "jit/portable/vector_instructions.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/portable/vector_arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "jit/portable/vector_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {
namespace {

template <class Function>
void run_plain(const Instruction& instruction, Strip& strip) {
  map_lanes(instruction, strip, Function{});
}

struct RoundShortToBf16 {
  HWY_INLINE Vector operator()(Vector a, Vector /*b*/, Vector /*c*/) const { return bf16_bits(a); }
};

template <Rounding rounding>
struct Round {
  HWY_INLINE Vector operator()(Vector a, Vector /*b*/, Vector /*c*/) const {
    // Highway's fallback loses the sign of a zero.
    const Vector sign = a & splat(0x80000000);
    if constexpr (rounding == Rounding::trunc) return as_words(hn::Trunc(as_floats(a))) | sign;
    if constexpr (rounding == Rounding::nearest_even) return as_words(hn::Round(as_floats(a))) | sign;
    if constexpr (rounding == Rounding::floor) return as_words(hn::Floor(as_floats(a))) | sign;
    if constexpr (rounding == Rounding::ceil) return as_words(hn::Ceil(as_floats(a))) | sign;
  }
};

template <Op op>
void run_shift(const Instruction& instruction, Strip& strip) {
  map_lanes(instruction, strip, Shift<op>{static_cast<int>(instruction.node.immediate)});
}

template <Op op>
HWY_INLINE Vector combine(Vector a, Vector b) {
  return Primitive<op>{}(a, b, b);
}

template <Op op>
HWY_INLINE void reduce_row(Walker values, int left, Vector identity, bool starts, const Walker& partials) {
  Vector totals[group_vectors];
  HWY_UNROLL(4)
  for (int i = 0; i < group_vectors; ++i) totals[i] = starts ? identity : partials[i * vector_lanes];
  for (; left >= group_lanes; left -= group_lanes, values.next_group()) {
    HWY_UNROLL(4)
    for (int i = 0; i < group_vectors; ++i) totals[i] = combine<op>(totals[i], values[i * vector_lanes]);
  }
  HWY_UNROLL(4)
  for (int i = 0; i < group_vectors; ++i, left -= vector_lanes) {
    if (left > 0) {
      const auto valid = hn::FirstN(WordTag(), std::min(left, vector_lanes));
      totals[i] = combine<op>(totals[i], hn::IfThenElse(valid, values[i * vector_lanes], identity));
    }
    partials.set(i * vector_lanes, totals[i]);
  }
}

template <Op op>
void run_reduction(const Instruction& instruction, Strip& strip) {
  Walker values(strip, instruction.arguments[0]);
  Walker partials(strip, instruction.result);
  for (int rows = strip.rows; rows > 0; --rows, values.next_row(), partials.next_row()) {
    reduce_row<op>(values, strip.count, splat(instruction.node.immediate), strip.position == 0, partials);
  }
}

template <Op op>
void finish_reduction(const Instruction& instruction, Strip& strip) {
  Walker partials(strip, instruction.result);
  for (int row = 0; row < strip.rows; ++row, partials.next_row()) {
    Vector total = partials[0];
    for (int lane = vector_lanes; lane < group_lanes; lane += vector_lanes) total = combine<op>(total, partials[lane]);
#if HWY_TARGET != HWY_SCALAR
    HWY_UNROLL(4)
    for (int distance = vector_lanes / 2; distance > 0; distance /= 2) {
      const Vector partners = hn::Iota(WordTag(), 0) ^ splat(distance);
      total = combine<op>(total, hn::TableLookupLanes(total, hn::IndicesFromVec(WordTag(), partners)));
    }
#endif
    *strip.first_element<std::uint32_t>(instruction.node.stream, row) = hn::GetLane(total);
  }
}

template <Op... ops>
Instruction::Function reducing_function(Op combine, bool finishes) {
  Instruction::Function found = nullptr;
  ((found = combine == ops ? (finishes ? finish_reduction<ops> : run_reduction<ops>) : found), ...);
  return found;
}

Instruction::Function reduction_function(const Node& node, bool finishes) {
  return reducing_function<Op::add_f32, Op::mul_f32, Op::minimum_f32, Op::maximum_f32, Op::add_i32, Op::min_i32, Op::max_i32>(
      node.combine, finishes);
}

template <Op op>
Instruction::Function function_for(const Node& node) {
  if constexpr (op == Op::round) {
    constexpr std::array by_rounding = {run_plain<Round<Rounding::trunc>>, run_plain<Round<Rounding::nearest_even>>,
                                        run_plain<Round<Rounding::floor>>, run_plain<Round<Rounding::ceil>>};
    return by_rounding[node.immediate];
  } else if constexpr (op == Op::formula) {
    return formula_function(node);
  } else if constexpr (op == Op::to_bf16) {
    return node.immediate == 1 ? run_plain<RoundShortToBf16> : run_plain<Primitive<op>>;
  } else if constexpr (op == Op::shift_left || op == Op::shift_right || op == Op::shift_right_signed) {
    return node.arity() == 1 ? run_shift<op> : run_plain<Primitive<op>>;
  } else {
    return run_plain<Primitive<op>>;
  }
}

template <int... offsets>
Instruction::Function function_among(const Node& node, std::integer_sequence<int, offsets...> /*ops*/) {
  constexpr std::array choosers = {function_for<static_cast<Op>(static_cast<int>(Op::add_f32) + offsets)>...};
  return choosers[static_cast<int>(node.op) - static_cast<int>(Op::add_f32)](node);
}

}  // namespace

Instruction::Function choose_arithmetic(const Node& node) {
  if (node.op == Op::reduce) return reduction_function(node, false);
  return function_among(node, std::make_integer_sequence<int, arithmetic_ops>{});
}

Instruction::Function choose_finish(const Node& node) { return reduction_function(node, true); }

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(choose_arithmetic);
HWY_EXPORT(choose_finish);

Instruction::Function arithmetic_function(const Node& node) { return HWY_DYNAMIC_DISPATCH(choose_arithmetic)(node); }
Instruction::Function finishing_function(const Node& reduction) {
  return HWY_DYNAMIC_DISPATCH(choose_finish)(reduction);
}

}  // namespace tilery::detail::lanes
#endif

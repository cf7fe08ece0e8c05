#include <algorithm>
#include <utility>

#include "jit/backends/portable/vector_instructions.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/vector_arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "jit/backends/portable/vector_words-inl.hpp"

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

template <std::size_t index>
struct Pair {
  HWY_INLINE Vector operator()(Vector a, Vector b, Vector c) const {
    constexpr OpPair pair = op_pairs[index];
    const Vector first = combine<pair.first>(a, b);
    return pair.swaps ? combine<pair.second>(c, first) : combine<pair.second>(first, c);
  }
};

template <std::size_t... indices>
Instruction::Function pair_function(std::size_t index, std::index_sequence<indices...> /*all*/) {
  return std::array{run_plain<Pair<indices>>...}[index];
}

void run_inner_position(const Instruction& instruction, Strip& strip) {
  Walker result(strip, instruction.result);
  const int count = strip.count;
  const Vector first = hn::Iota(WordTag(), 0) + splat(static_cast<std::uint32_t>(strip.position));
  for (int rows = strip.rows; rows > 0; --rows, result.next_row()) {
    Vector positions = first;
    for (int left = count; left > 0; left -= group_lanes, result.next_group()) {
      HWY_UNROLL(4)
      for (int lane = 0; lane < group_lanes; lane += vector_lanes, positions += splat(vector_lanes))
        result.set(lane, positions);
    }
  }
}

template <Op op, bool of_products = false>
void run_reduction(const Instruction& instruction, Strip& strip) {
  Walker values(strip, instruction.arguments[0]);
  Walker factors(strip, instruction.arguments[1]);
  Walker partials(strip, instruction.result);
  const Vector identity = splat(instruction.node.immediate);
  const auto term = [](Vector value, Vector factor)
                        HWY_ATTR { return of_products ? combine<Op::mul_f32>(value, factor) : value; };
  const int count = strip.count;
  const bool starts = strip.position == 0;
  // A last vector that is not whole steps back, unless it is also the first.
  const int grouped = count & -group_lanes, whole = count & -vector_lanes, last = HWY_MAX(count - vector_lanes, 0);
  const auto is_new = hn::AndNot(hn::FirstN(WordTag(), whole - last), hn::FirstN(WordTag(), count - last));
  for (int rows = strip.rows; rows > 0; --rows, values.next_row(), factors.next_row(), partials.next_row()) {
    Vector totals[group_vectors];
    HWY_UNROLL(4)
    for (int i = 0; i < group_vectors; ++i) totals[i] = starts || i > 0 ? identity : partials[0];
    for (int lane = 0; lane < grouped; lane += group_lanes, values.next_group(), factors.next_group()) {
      HWY_UNROLL(4)
      for (int i = 0; i < group_vectors; ++i)
        totals[i] = combine<op>(totals[i], term(values[i * vector_lanes], factors[i * vector_lanes]));
    }
    HWY_UNROLL(1)
    for (int lane = grouped; lane < whole; lane += vector_lanes)
      totals[0] = combine<op>(totals[0], term(values.at(lane), factors.at(lane)));
    if (whole < count) {
      const Vector fresh = hn::IfThenElse(is_new, term(values.at(last), factors.at(last)), identity);
      totals[group_vectors - 1] = combine<op>(totals[group_vectors - 1], fresh);
    }
    HWY_UNROLL(4)
    for (int i = 1; i < group_vectors; ++i) totals[0] = combine<op>(totals[0], totals[i]);
    partials.set(0, totals[0]);
  }
}

/// Takes the rows of a strip into `vectors` vectors of totals.
template <Op op, int vectors>
HWY_INLINE void accumulate_rows(std::uint32_t* words, Walker values, int lane, int rows) {
  Vector totals[vectors];
  HWY_UNROLL(4)
  for (int i = 0; i < vectors; ++i) totals[i] = load(words + i * vector_lanes);
  for (; rows > 0; --rows, values.next_row()) {
    HWY_UNROLL(4)
    for (int i = 0; i < vectors; ++i) totals[i] = combine<op>(totals[i], values[lane + i * vector_lanes]);
  }
  HWY_UNROLL(4)
  for (int i = 0; i < vectors; ++i) store(totals[i], words + i * vector_lanes);
}

template <Op op>
void run_accumulation(const Instruction& instruction, Strip& strip) {
  const Walker values(strip, instruction.arguments[0]);
  auto* const totals = strip.first_element<std::uint32_t>(instruction.node.stream, 0);
  const int count = strip.count, rows = strip.rows, per_lane = instruction.arguments[0].per_lane;
  int lane = 0;
  for (; lane + group_lanes <= count; lane += group_lanes)
    accumulate_rows<op, group_vectors>(totals + lane, values, lane * per_lane, rows);
  for (; lane < count; lane += vector_lanes) accumulate_rows<op, 1>(totals + lane, values, lane * per_lane, rows);
}

template <Op op>
HWY_INLINE std::uint32_t across_lanes(Vector total) {
#if HWY_TARGET != HWY_SCALAR
  const WordTag tag;
  HWY_UNROLL(2)
  for (int distance = vector_lanes / 2; distance >= 4; distance /= 2) {
    const Vector partners = hn::Iota(tag, 0) ^ splat(distance);
    total = combine<op>(total, hn::TableLookupLanes(total, hn::IndicesFromVec(tag, partners)));
  }
  total = combine<op>(total, hn::Reverse4(tag, total));
  total = combine<op>(total, hn::Reverse2(tag, total));
#endif
  return hn::GetLane(total);
}

template <Op op>
void finish_reduction(const Instruction& instruction, Strip& strip) {
  Walker partials(strip, instruction.result);
  auto* const results = strip.first_element<std::uint32_t>(instruction.node.stream, 0);
  const std::ptrdiff_t stride = strip.cursors[instruction.node.stream].outer_stride / std::ptrdiff_t{sizeof *results};
  for (int row = 0, rows = strip.rows; row < rows; ++row, partials.next_row())
    results[row * stride] = across_lanes<op>(partials[0]);
}

struct Reducers {
  Instruction::Function reduce, finish, accumulate;
};

template <Op... ops>
Reducers reducers_among(Op combine) {
  Reducers found{};
  ((found = combine == ops ? Reducers{run_reduction<ops>, finish_reduction<ops>, run_accumulation<ops>} : found), ...);
  return found;
}

Reducers reducers_for(const Node& node) {
  return reducers_among<Op::add_f32, Op::mul_f32, Op::minimum_f32, Op::maximum_f32, Op::add_i32, Op::min_i32,
                        Op::max_i32, Op::min_u8, Op::max_u8>(node.combine);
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
  if (node.op == Op::reduce) return node.arity() == 2 ? run_reduction<Op::add_f32, true> : reducers_for(node).reduce;
  if (node.op == Op::accumulate) return reducers_for(node).accumulate;
  if (node.op == Op::inner_position) return run_inner_position;
  if (node.combine != Op::constant) return pair_function(node.immediate, std::make_index_sequence<op_pairs.size()>{});
  return function_among(node, std::make_integer_sequence<int, arithmetic_ops>{});
}

int count_lanes() { return vector_lanes; }

Instruction::Function choose_finish(const Node& node) { return reducers_for(node).finish; }

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(choose_arithmetic);
HWY_EXPORT(choose_finish);
HWY_EXPORT(count_lanes);

int lanes_of_a_vector() { return HWY_DYNAMIC_DISPATCH(count_lanes)(); }

Instruction::Function arithmetic_function(const Node& node) { return HWY_DYNAMIC_DISPATCH(choose_arithmetic)(node); }
Instruction::Function finishing_function(const Node& reduction) {
  return HWY_DYNAMIC_DISPATCH(choose_finish)(reduction);
}

}  // namespace tilery::detail::lanes
#endif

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

/// Walks through the groups of a value.
class Reader {
 public:
  Reader(const Strip& strip, const Register& value) : words_(strip.words(value)), step_(value.per_lane * group_lanes) {}

  HWY_INLINE Vector operator[](int lane) const { return load(words_ + lane); }
  void advance() { words_ += step_; }

 private:
  const std::uint32_t* words_;
  std::ptrdiff_t step_;
};

/// The compiler drops the loads of arguments that `function` ignores.
template <class Function>
HWY_INLINE void map_lanes(const Instruction& instruction, const Strip& strip, const Function& function) {
  Reader a(strip, instruction.arguments[0]);
  Reader b(strip, instruction.arguments[1]);
  Reader c(strip, instruction.arguments[2]);
  std::uint32_t* result = strip.words(instruction.result);
  for (const std::uint32_t* const end = result + strip.count; result < end; result += group_lanes) {
    HWY_UNROLL(4)
    for (int lane = 0; lane < group_lanes; lane += vector_lanes)
      store(function(a[lane], b[lane], c[lane]), result + lane);
    a.advance();
    b.advance();
    c.advance();
  }
}

template <class Function>
void run_plain(const Instruction& instruction, Strip& strip) {
  map_lanes(instruction, strip, Function{});
}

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
struct Shift {
  int count;

  HWY_INLINE Vector operator()(Vector a, Vector /*b*/, Vector /*c*/) const {
    if constexpr (op == Op::shift_left) return hn::ShiftLeftSame(a, count);
    if constexpr (op == Op::shift_right) return hn::ShiftRightSame(a, count);
    if constexpr (op == Op::shift_right_signed) return as_words(hn::ShiftRightSame(as_ints(a), count));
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
void run_reduction(const Instruction& instruction, Strip& strip) {
  const Vector identity = splat(instruction.node.immediate);
  std::uint32_t* const partials = strip.words(instruction.result);
  Reader values(strip, instruction.arguments[0]);
  Vector totals[group_vectors];
  HWY_UNROLL(4)
  for (int i = 0; i < group_vectors; ++i)
    totals[i] = strip.position == 0 ? identity : load(partials + i * vector_lanes);
  int left = strip.count;
  for (; left >= group_lanes; left -= group_lanes, values.advance()) {
    HWY_UNROLL(4)
    for (int i = 0; i < group_vectors; ++i) totals[i] = combine<op>(totals[i], values[i * vector_lanes]);
  }
  HWY_UNROLL(4)
  for (int i = 0; i < group_vectors; ++i, left -= vector_lanes) {
    if (left > 0) {
      const auto valid = hn::FirstN(WordTag(), std::min(left, vector_lanes));
      totals[i] = combine<op>(totals[i], hn::IfThenElse(valid, values[i * vector_lanes], identity));
    }
    store(totals[i], partials + i * vector_lanes);
  }
}

template <Op op>
void finish_reduction(const Instruction& instruction, Strip& strip) {
  const std::uint32_t* const partials = strip.words(instruction.result);
  Vector total = load(partials);
  for (int lane = vector_lanes; lane < group_lanes; lane += vector_lanes)
    total = combine<op>(total, load(partials + lane));
#if HWY_TARGET != HWY_SCALAR
  for (int distance = vector_lanes / 2; distance > 0; distance /= 2) {
    const Vector partners = hn::Iota(WordTag(), 0) ^ splat(distance);
    total = combine<op>(total, hn::TableLookupLanes(total, hn::IndicesFromVec(WordTag(), partners)));
  }
#endif
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  *reinterpret_cast<std::uint32_t*>(strip.cursors[instruction.node.stream].address) = hn::GetLane(total);
}

template <Op... ops>
Instruction::Function reducing_function(Op combine, bool finishes) {
  Instruction::Function found = nullptr;
  ((found = combine == ops ? (finishes ? finish_reduction<ops> : run_reduction<ops>) : found), ...);
  return found;
}

Instruction::Function reduction_function(const Node& node, bool finishes) {
  return reducing_function<Op::add_f32, Op::mul_f32, Op::minimum_f32, Op::maximum_f32, Op::min_i32, Op::max_i32>(
      node.combine, finishes);
}

template <Op op>
Instruction::Function function_for(const Node& node) {
  if constexpr (op == Op::round) {
    constexpr std::array by_rounding = {run_plain<Round<Rounding::trunc>>, run_plain<Round<Rounding::nearest_even>>,
                                        run_plain<Round<Rounding::floor>>, run_plain<Round<Rounding::ceil>>};
    return by_rounding[node.immediate];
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

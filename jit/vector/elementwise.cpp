// How each elementwise op is built from the primitives, for each class of dtype.
#include "jit/vector/elementwise.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "dsl/elementwise.hpp"
#include "jit/vector/division.hpp"
#include "jit/vector/math.hpp"
#include "jit/vector/typed_lanes.hpp"

namespace tilery::detail {
namespace {

using namespace lanes;
using Operands = std::span<const Lanes>;

constexpr float infinity = std::numeric_limits<float>::infinity();

Lanes zero_like(Lanes x) { return x.program->integer_constant(0, x.dtype); }

/// `function` of the operands as `Ints`, or as `Longs` for i64. The result has `dtype`.
template <class Function, class... Others>
Lanes on_integers(DType dtype, const Function& function, Lanes first, Others... others) {
  if (is_float(first.dtype)) throw Error("internal error: an integer op got {}", first.dtype);
  if (first.dtype == i64) return lanes_of(*first.program, function(longs_of(first), longs_of(others)...), dtype);
  return lanes_of(*first.program, function(ints_of(first), ints_of(others)...), dtype);
}

template <class Function, class... Others>
Lanes on_numbers(DType dtype, const Function& function, Lanes first, Others... others) {
  if (!is_float(first.dtype)) return on_integers(dtype, function, first, others...);
  return lanes_of(*first.program, function(floats_of(first), floats_of(others)...), dtype);
}

/// Converts an integer or a `boolean` to f32 first.
template <class Function, class... Others>
Lanes on_floats(const Function& function, Lanes first, Others... others) {
  const DType dtype = is_float(first.dtype) ? first.dtype : f32;
  return lanes_of(*first.program, function(floats_of(promote(first, f32)), floats_of(promote(others, f32))...), dtype);
}

template <Floats (*function)(Floats)>
Lanes math(Operands x) {
  return on_floats(function, x[0]);
}

template <Formula formula>
Lanes by_formula(Operands x) {
  return on_floats([](Floats value) { return apply_formula(formula, value); }, x[0]);
}

template <class Function>
Lanes arithmetic(Operands x) {
  return wrapped(on_numbers(x[0].dtype, Function{}, x[0], x[1]));
}

template <class Function>
Lanes bitwise(Operands x) {
  return on_integers(x[0].dtype, Function{}, x[0], x[1]);
}

/// A `boolean` goes by 0 and 1, since its mask would put true below false.
template <class Function>
Lanes compare(const Function& function, Lanes a, Lanes b) {
  if (a.dtype == boolean) return compare(function, cast(a, u8), cast(b, u8));
  return on_numbers(boolean, function, a, b);
}

Lanes inverted(Lanes x) { return wrapped(on_integers(x.dtype, std::bit_not{}, x)); }
Lanes is_equal(Lanes a, Lanes b) {
  return compare([](auto x, auto y) { return equal(x, y); }, a, b);
}
Lanes is_less(Lanes a, Lanes b) {
  return compare([](auto x, auto y) { return less(x, y); }, a, b);
}
Lanes is_at_most(Lanes a, Lanes b) {
  return compare([](auto x, auto y) { return less_equal(x, y); }, a, b);
}

Lanes choose(Lanes condition, Lanes a, Lanes b) {
  return on_numbers(
      a.dtype, [&](auto x, auto y) { return select(ints_of(condition), x, y); }, a, b);
}

Lanes larger(Lanes a, Lanes b) {
  if (a.dtype == boolean) return on_integers(boolean, std::bit_or{}, a, b);
  return on_numbers(
      a.dtype, [](auto x, auto y) { return maximum(x, y); }, a, b);
}

Lanes smaller(Lanes a, Lanes b) {
  if (a.dtype == boolean) return on_integers(boolean, std::bit_and{}, a, b);
  return on_numbers(
      a.dtype, [](auto x, auto y) { return minimum(x, y); }, a, b);
}

Lanes sign(Operands operands) {
  const Lanes x = operands[0];
  const auto number = [&](int value) { return x.program->integer_constant(value, x.dtype); };
  const Lanes unless_signed = choose(is_equal(x, number(0)), number(0), x);
  return choose(is_less(number(0), x), number(1), choose(is_less(x, number(0)), number(-1), unless_signed));
}

template <Rounding rounding>
Lanes rounded(Operands x) {
  return is_float(x[0].dtype) ? lanes_of(*x[0].program, round(floats_of(x[0]), rounding), x[0].dtype) : x[0];
}

template <class Test>
Lanes classify(Lanes x, const Test& test) {
  return is_float(x.dtype) ? lanes_of(*x.program, test(floats_of(x)), boolean)
                           : classify(x.program->float_constant(0), test);
}

template <Division kind>
Lanes divided(Operands x) {
  VectorProgram& program = *x[0].program;
  if (is_float(x[0].dtype)) return lanes_of(program, divide(kind, floats_of(x[0]), floats_of(x[1])), x[0].dtype);
  return wrapped(lanes_of(program, divide(kind, longs_of(x[0]), longs_of(x[1])), x[0].dtype));
}

Lanes power(Operands x) {
  if (is_float(x[0].dtype)) return on_floats([](Floats a, Floats b) { return lanes::pow(a, b); }, x[0], x[1]);
  return wrapped(lanes_of(*x[0].program, lanes::pow(longs_of(x[0]), longs_of(x[1])), x[0].dtype));
}

Floats reciprocal(Floats x) { return 1 / x; }
Floats rsqrt(Floats x) { return 1 / sqrt(x); }
Floats leaky_relu(Floats x, Floats slope) { return select(less(0, x), x, x * slope); }

constexpr auto magnitude = [](auto x) { return abs(x); };
constexpr auto is_infinite = [](Floats x) { return equal(abs(x), infinity); };
constexpr auto is_finite = [](Floats x) { return less(abs(x), infinity); };

// An i8 or u8 shifts as an i32, which has lost the same bits by the time that it is wrapped.
constexpr auto shifted_left = [](auto x, auto count) { return x << count; };
constexpr auto shifted_right = [](auto x, auto count) { return x >> count; };

constexpr OpTraits jumps{.sees = Sees::rounded_tensors}, multiplies{.is_product = true},
    picks{.keeps_magnitudes = true};
constexpr OpTraits of_a_quotient{.fails = Fails::on_integers, .sees = Sees::rounded_tensors};
constexpr OpTraits of_a_remainder{.fails = Fails::on_integers, .sees = Sees::rounded_operands};

constexpr LaneOp lane_op_rows[] = {
    {abs_op, [](Operands x) { return wrapped(on_numbers(x[0].dtype, magnitude, x[0])); }, picks},
    {neg_op, [](Operands x) { return wrapped(on_numbers(x[0].dtype, std::negate{}, x[0])); }, picks},
    {sign_op, sign, jumps},
    {relu_op, [](Operands x) { return larger(x[0], zero_like(x[0])); }, picks},
    {ceil_op, rounded<Rounding::ceil>, jumps},
    {floor_op, rounded<Rounding::floor>, jumps},
    {round_op, rounded<Rounding::nearest_even>, jumps},
    {trunc_op, rounded<Rounding::trunc>, jumps},
    {bitwise_not_op, [](Operands x) { return inverted(x[0]); }},
    {reciprocal_op, math<reciprocal>},
    {sqrt_op, math<lanes::sqrt>},
    {rsqrt_op, math<rsqrt>},
    {exp_op, by_formula<Formula::exp>},
    {exp2_op, by_formula<Formula::exp2>},
    {expm1_op, by_formula<Formula::expm1>},
    {log_op, by_formula<Formula::log>},
    {log2_op, by_formula<Formula::log2>},
    {log1p_op, by_formula<Formula::log1p>},
    {sin_op, by_formula<Formula::sin>},
    {cos_op, by_formula<Formula::cos>},
    {tanh_op, by_formula<Formula::tanh>},
    {erf_op, by_formula<Formula::erf>},
    {sigmoid_op, by_formula<Formula::sigmoid>},
    {silu_op, by_formula<Formula::silu>},
    {isnan_op, [](Operands x) { return classify(x[0], is_nan); }},
    {isinf_op, [](Operands x) { return classify(x[0], is_infinite); }},
    {isfinite_op, [](Operands x) { return classify(x[0], is_finite); }},
    {logical_not_op, [](Operands x) { return inverted(cast(x[0], boolean)); }},
    {add_op, arithmetic<std::plus<>>},
    {sub_op, arithmetic<std::minus<>>},
    {mul_op, arithmetic<std::multiplies<>>, multiplies},
    {div_op, [](Operands x) { return on_floats(std::divides{}, x[0], x[1]); }},
    {floor_divide_op, divided<Division::floor_divide>, of_a_quotient},
    {remainder_op, divided<Division::remainder>, of_a_remainder},
    {fmod_op, divided<Division::fmod>, of_a_remainder},
    {pow_op, power, multiplies},
    {maximum_op, [](Operands x) { return larger(x[0], x[1]); }, picks},
    {minimum_op, [](Operands x) { return smaller(x[0], x[1]); }, picks},
    {eq_op, [](Operands x) { return is_equal(x[0], x[1]); }},
    {ne_op, [](Operands x) { return inverted(is_equal(x[0], x[1])); }},
    {lt_op, [](Operands x) { return is_less(x[0], x[1]); }},
    {le_op, [](Operands x) { return is_at_most(x[0], x[1]); }},
    {gt_op, [](Operands x) { return is_less(x[1], x[0]); }},
    {ge_op, [](Operands x) { return is_at_most(x[1], x[0]); }},
    {logical_and_op, [](Operands x) { return smaller(cast(x[0], boolean), cast(x[1], boolean)); }},
    {logical_or_op, [](Operands x) { return larger(cast(x[0], boolean), cast(x[1], boolean)); }},
    {bitwise_and_op, bitwise<std::bit_and<>>},
    {bitwise_or_op, bitwise<std::bit_or<>>},
    {bitwise_xor_op, bitwise<std::bit_xor<>>},
    {shift_left_op, [](Operands x) { return wrapped(on_integers(x[0].dtype, shifted_left, x[0], x[1])); }},
    {shift_right_op, [](Operands x) { return on_integers(x[0].dtype, shifted_right, x[0], x[1]); }},
    {gelu_op, by_formula<Formula::gelu>},
    {gelu_op, by_formula<Formula::gelu_tanh>, {}, "gelu_tanh"},
    {leaky_relu_op, [](Operands x) { return on_floats(leaky_relu, x[0], x[1]); }},
    {where_op, [](Operands x) { return choose(x[0], x[1], x[2]); }, picks},
};

/// i64 and the floats are held in other ways than the rest, so mixing them would compute nonsense.
void check_promoted(std::string_view op, Lanes a, Lanes b) {
  if (a.dtype == b.dtype || (is_float(a.dtype) && is_float(b.dtype)) || op == "leaky_relu") return;
  throw Error("internal error: {} got {} and {}, which are not promoted", op, a.dtype, b.dtype);
}

}  // namespace

std::span<const LaneOp> lane_ops() { return lane_op_rows; }

const LaneOp& lane_op(std::string_view name) {
  const LaneOp* row = std::ranges::find(lane_op_rows, name, &LaneOp::name);
  if (row == std::end(lane_op_rows)) throw Error("internal error: there is no elementwise op {}", name);
  return *row;
}

Lanes apply_elementwise(std::string_view op, std::span<const Lanes> operands) {
  const LaneOp& row = lane_op(op);
  const auto is_operand = [](const OpParameter& parameter) { return parameter.takes != Takes::word; };
  if (std::ranges::count_if(row.op.parameters, is_operand) != std::ssize(operands)) {
    throw Error("internal error: {} does not take {} operands", op, operands.size());
  }
  if (operands.size() >= 2) check_promoted(op, operands[operands.size() - 2], operands.back());
  return row.build(operands);
}

}  // namespace tilery::detail

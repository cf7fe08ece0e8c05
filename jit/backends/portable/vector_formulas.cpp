// Each math function as one instruction, compiled from the same text that builds its nodes for the x86 back ends.
#include <bit>
#include <limits>
#include <numbers>
#include <utility>

#include "jit/backends/portable/vector_instructions.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/vector_formulas.cpp"
#include <hwy/foreach_target.h>

#include "jit/backends/portable/vector_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {
namespace {
namespace in_registers {

template <class Number>
struct Typed {
  HWY_INLINE explicit Typed(Vector words) : words(words) {}
  HWY_INLINE Typed(Number literal)
      : words(splat(std::bit_cast<std::uint32_t>(literal))) {}  // NOLINT(google-explicit-constructor)

  Vector words;
};

using Floats = Typed<float>;
using Ints = Typed<std::int32_t>;
using Mask = Ints;

template <class Result, Op op, class A, class B = A, class C = A>
HWY_INLINE Result primitive(A a, B b = 0, C c = 0) {
  return Result(Primitive<op>{}(a.words, b.words, c.words));
}

template <Op op>
HWY_INLINE Ints shifted(Ints a, int count) {
  return Ints(Shift<op>{count}(a.words, a.words, a.words));
}

HWY_INLINE Ints bits_of(Floats x) { return Ints(x.words); }
HWY_INLINE Floats from_bits(Ints bits) { return Floats(bits.words); }

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include "jit/vector/operators-inl.hpp"
#pragma GCC diagnostic pop

HWY_INLINE Floats exact_mul_add(Floats a, Floats b, Floats c) {
#if HWY_NATIVE_FMA
  return mul_add(a, b, c);
#else
  float lanes[3][vector_lanes];
  for (int i = 0; const Floats each : {a, b, c}) hn::StoreU(as_floats(each.words), FloatTag(), lanes[i++]);
  for (int i = 0; i < vector_lanes; ++i)
    lanes[0][i] = static_cast<float>(double{lanes[0][i]} * lanes[1][i] + lanes[2][i]);
  return Floats(as_words(hn::LoadU(FloatTag(), lanes[0])));
#endif
}

#include "jit/vector/formulas-inl.hpp"

template <std::size_t index>
struct Compute {
  HWY_INLINE Vector operator()(Vector a, Vector b, Vector /*c*/) const {
    constexpr auto formula = formulas[index];
    return formula(Floats(a), Floats(b)).words;
  }
};

template <std::size_t index>
HWY_FLATTEN void run_formula(const Instruction& instruction, Strip& strip) {
  map_lanes(instruction, strip, Compute<index>{}, instruction.fetches ? strip.ahead : nullptr);
}

template <std::size_t... indices>
Instruction::Function function_at(std::size_t index, std::index_sequence<indices...> /*all*/) {
  return std::array{run_formula<indices>...}[index];
}

}  // namespace in_registers
}  // namespace

Instruction::Function choose_formula(const Node& node) {
  return in_registers::function_at(node.immediate, std::make_index_sequence<in_registers::formulas.size()>{});
}

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(choose_formula);

Instruction::Function formula_function(const Node& node) { return HWY_DYNAMIC_DISPATCH(choose_formula)(node); }

}  // namespace tilery::detail::lanes
#endif

#include "jit/vector/math.hpp"

#include <limits>
#include <numbers>

#include "jit/vector/huge_angles.hpp"
#include "jit/vector/lane_calls.hpp"

namespace tilery::detail::lanes {
namespace {

namespace as_nodes {
#include "jit/vector/formulas-inl.hpp"
}  // namespace as_nodes

/// Whether `bound` is known to be NaN or at least `value`, as the maximum of a softmax is.
bool bounds(const LaneGraph& graph, int bound, int value, int depth = 2) {
  const Node& node = graph[bound];
  if (node.op == Op::reduce) return node.combine == Op::maximum_f32 && node.arguments[0] == value;
  if (node.op != Op::maximum_f32 || depth == 0) return bound == value;
  return bounds(graph, node.arguments[0], value, depth - 1) || bounds(graph, node.arguments[1], value, depth - 1);
}

bool is_never_positive(Floats x) {
  const Node& node = (*x.graph())[x.id()];
  return node.op == Op::sub_f32 && bounds(*x.graph(), node.arguments[1], node.arguments[0]);
}

Floats unless_huge(Floats x, Floats usual, Floats (*of_huge)(Floats)) {
  const Mask huge = less_equal(huge_angle, abs(x));
  return select(huge, of_huge(from_bits(bits_of(x) & huge)), usual);
}

/// `y` is `none` for a formula of one argument.
Floats add_formula(LaneGraph& graph, Formula formula, int x, int y) {
  const Node node{.op = Op::formula, .immediate = static_cast<std::uint32_t>(formula), .arguments = {x, y, none, none}};
  const bool is_constant = graph.constant_at(x) && (y == none || graph.constant_at(y));
  return is_constant ? expand_formula(graph, node) : Floats(graph, graph.add(node));
}

}  // namespace

Floats expand_formula(LaneGraph& graph, const Node& formula) {
  return as_nodes::formulas[formula.immediate]({graph, formula.arguments[0]}, {graph, formula.arguments[1]});
}

Floats apply_formula(Formula formula, Floats x, Floats y) { return add_formula(*x.graph(), formula, x.id(), y.id()); }

Floats apply_formula(Formula formula, Floats x) {
  if (formula == Formula::exp && is_never_positive(x)) formula = Formula::exp_of_nonpositive;
  const Floats usual = add_formula(*x.graph(), formula, x.id(), none);
  if (formula != Formula::sin && formula != Formula::cos) return usual;
  return unless_huge(x, usual, formula == Formula::sin ? huge_sin : huge_cos);
}

Floats pow(Floats base, Floats exponent) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const auto is = [&](float value) {
    return exponent.graph()->constant_at(exponent.id()) == std::bit_cast<std::uint32_t>(value);
  };
  if (base.graph()->constant_at(base.id()) == std::bit_cast<std::uint32_t>(2.0F))
    return apply_formula(Formula::exp2, exponent);
  if (is(1)) return base;
  if (is(2)) return base * base;
  if (is(3)) return base * base * base;
  if (is(4)) return as_nodes::squared(base * base);
  if (is(-1)) return 1 / base;
  if (is(-2)) return as_nodes::squared(1 / base);
  if (!is(0.5F) && !is(-0.5F) && !is(1.5F)) return apply_formula(Formula::pow, base, exponent);
  // Unlike sqrt, pow takes -0 and -infinity as positive.
  const Floats root = select(equal(base, -infinity), infinity, abs(sqrt(base)));
  if (is(1.5F)) return root * abs(base);
  return is(0.5F) ? root : 1 / root;
}

}  // namespace tilery::detail::lanes

#include "jit/vector/dataflow.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/vector/lane_calls.hpp"

namespace tilery::detail::lanes {
namespace {

/// 0 for a node that no store needs.
std::vector<int> count_uses(const Dataflow& flow) {
  std::vector<int> uses(flow.nodes.size());
  for (const auto& store : flow.stores) ++uses[store.node];
  for (std::size_t id = uses.size(); id-- > 0;) {
    if (uses[id] > 0) for_each_argument(flow.nodes[id], [&](int argument) { ++uses[argument]; });
  }
  return uses;
}

// A product with other uses stays apart. Merged, `x * s - amax(x * s)` would not be 0 at the maximum.
void merge_products(Dataflow& flow, const std::vector<int>& unmerged) {
  std::vector<int> uses = count_uses(flow);
  for (const int id : unmerged) ++uses[id];
  for (Node& node : flow.nodes) {
    for (int side = 0; side < 2 && (node.op == Op::add_f32 || node.op == Op::sub_f32); ++side) {
      const Node& product = flow.nodes[node.arguments[side]];
      if (product.op != Op::mul_f32 || uses[node.arguments[side]] != 1) continue;
      const Op subtracting = side == 0 ? Op::mul_sub : Op::neg_mul_add;
      node = {.op = node.op == Op::add_f32 ? Op::mul_add : subtracting,
              .arguments = {product.arguments[0], product.arguments[1], node.arguments[1 - side], none}};
    }
  }
}

void remove_dead_nodes(Dataflow& flow) {
  const std::vector<int> uses = count_uses(flow);
  std::vector<int> new_ids(uses.size());
  int live = 0;
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (uses[id] == 0) continue;
    for_each_argument(flow.nodes[id], [&](int& argument) { argument = new_ids[argument]; });
    flow.nodes[live] = flow.nodes[id];
    new_ids[id] = live++;
  }
  flow.nodes.resize(live);
  for (auto& store : flow.stores) store.node = new_ids[store.node];
}

/// Whether each NaN that a node can give has a lower half of 0. Arithmetic passes on a NaN or makes the standard one.
bool has_short_nans(const Node& node, const std::vector<bool>& of_earlier) {
  bool of_arguments = true;
  for_each_argument(node, [&](int argument) { of_arguments = of_arguments && of_earlier[argument]; });
  switch (node.op) {
    case Op::constant: return !std::isnan(std::bit_cast<float>(node.immediate));
    case Op::load: return node.format == Format::upper;
    case Op::from_i32: return true;
    case Op::select: return of_earlier[node.arguments[1]] && of_earlier[node.arguments[2]];
    case Op::reduce: return node.combine == Op::add_f32 && of_arguments;
    case Op::formula: return of_arguments;
    default: return node.op >= Op::add_f32 && node.op <= Op::max_f32 && of_arguments;
  }
}

/// Rounding to bf16 would carry the lower half of a NaN into its sign, but those that come from bf16 have none.
void drop_nan_tests(Dataflow& flow) {
  std::vector<bool> short_nans;
  for (Node& node : flow.nodes) {
    if (node.op == Op::to_bf16) node.immediate = short_nans[node.arguments[0]] ? 1 : 0;
    const Node* const mask = node.op == Op::bit_and ? &flow.nodes[node.arguments[1]] : nullptr;
    const bool clears_lower_half = mask != nullptr && mask->op == Op::constant && (mask->immediate & 0xffff) == 0;
    short_nans.push_back(clears_lower_half || has_short_nans(node, short_nans));
  }
}

Variation variation_of(const Node& node, const Dataflow& flow) {
  Variation variation;
  if (node.stream != none) {
    const VectorOperand& operand = flow.operands[node.stream];
    variation = {operand.along_rows != Stride::zero, operand.along_columns != Stride::zero};
  }
  for_each_argument(node, [&](int argument) {
    const Variation& other = flow.variations[argument];
    variation = {variation.along_rows || other.along_rows, variation.along_columns || other.along_columns,
                 std::max(variation.level, other.level)};
  });
  return node.op == Op::reduce ? Variation{true, false, variation.level + 1} : variation;
}

}  // namespace

bool Dataflow::has_rows() const {
  return std::any_of(operands.begin(), operands.end(),
                     [](const VectorOperand& operand) { return operand.along_rows != Stride::zero; });
}

std::string Dataflow::identity() const {
  std::string text = std::to_string(nodes.size()) + ":";
  text.append(reinterpret_cast<const char*>(nodes.data()), nodes.size() * sizeof(Node));
  for (const auto& store : stores) text += std::to_string(store.node) + (store.overwrites_input ? "!" : ".");
  for (const VectorOperand& operand : operands) {
    text += {static_cast<char>(operand.dtype), static_cast<char>(operand.along_rows),
             static_cast<char>(operand.along_columns)};
  }
  return text;
}

Dataflow finish_program(const VectorProgram& program) {
  Dataflow flow{program.operands(), program.graph().nodes(), {}, program.stores()};
  merge_products(flow, program.unmerged());
  remove_dead_nodes(flow);
  drop_nan_tests(flow);
  flow.variations.reserve(flow.nodes.size());
  for (const Node& node : flow.nodes) {
    flow.variations.push_back(variation_of(node, flow));
    if (node.op == Op::reduce) ++flow.reductions;
  }
  return flow;
}

std::optional<Copy> as_copy(const Dataflow& flow) {
  if (flow.stores.size() != 1 || flow.stores[0].overwrites_input) return std::nullopt;
  const Node& store = flow.nodes[flow.stores[0].node];
  const int from = flow.nodes[store.arguments[0]].stream;
  for (int half = 0; half < store.arity(); ++half) {
    const Node& load = flow.nodes[store.arguments[half]];
    if (load.op != Op::load || load.stream != from || load.format != (half == 0 ? store.format : Format::high))
      return std::nullopt;
  }
  if (flow.operands[from].dtype != flow.operands[store.stream].dtype) return std::nullopt;
  return Copy{from, store.stream};
}

int cost_of(const Node& node) {
  switch (node.op) {
    case Op::constant:
    case Op::high_half: return 0;
    case Op::formula: return 20;
    case Op::to_bf16: return 5;
    case Op::div_f32:
    case Op::sqrt: return 8;
    case Op::call: return function_of(node).skips_zeros ? 8 : 400;
    case Op::load: return node.format == Format::word ? 1 : 2;
    case Op::store: return node.format == Format::word ? 1 : 3;
    default: return 1;
  }
}

}  // namespace tilery::detail::lanes

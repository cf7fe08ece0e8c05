#include "jit/vector/lane_graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string_view>
#include <type_traits>

#include "jit/vector/evaluate.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::uint32_t all_ones = ~0U;

bool commutes(Op op) {
  constexpr std::array ops = {Op::add_f32,     Op::mul_f32, Op::mul_add, Op::mul_sub, Op::neg_mul_add, Op::minimum_f32,
                              Op::maximum_f32, Op::eq_f32,  Op::ne_f32,  Op::add_i32, Op::mul_i32,     Op::mul_high,
                              Op::min_i32,     Op::max_i32, Op::eq_i32,  Op::add_u8,  Op::min_u8,      Op::max_u8,
                              Op::bit_and,     Op::bit_or,  Op::bit_xor};
  return std::find(ops.begin(), ops.end(), op) != ops.end();
}

/// The second argument that leaves the first as it is.
std::optional<std::uint32_t> neutral_bits(Op op) {
  switch (op) {
    case Op::add_f32: return std::bit_cast<std::uint32_t>(-0.0F);
    case Op::mul_f32: return std::bit_cast<std::uint32_t>(1.0F);
    case Op::mul_i32: return 1;
    case Op::bit_and: return all_ones;
    case Op::sub_f32:
    case Op::add_i32:
    case Op::sub_i32:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_signed: return 0;
    default: return std::nullopt;
  }
}

bool has_exact_reciprocal(float value) {
  return std::isnormal(value) && std::isnormal(1 / value) && std::bit_cast<std::uint32_t>(value) << 9 == 0;
}

Node with_format(Node node, Format format) {
  node.format = format;
  return node;
}

}  // namespace

int LaneGraph::add(Node node) {
  if (commutes(node.op)) {
    // Constants go last, where an instruction can take them from memory.
    const auto rank = [&](int id) { return std::pair(nodes_[id].op == Op::constant, id); };
    if (rank(node.arguments[0]) > rank(node.arguments[1])) std::swap(node.arguments[0], node.arguments[1]);
  }
  int simpler = fold_constants(node);
  const auto second = constant_at(node.arguments[1]);
  if (simpler == none && second) simpler = simplify_with_constant(node, *second);
  if (simpler == none && node.arity() > 0) simpler = simplify_by_producer(node);
  return simpler != none ? simpler : intern(node);
}

std::optional<std::uint32_t> LaneGraph::constant_at(int id) const {
  if (id == none || nodes_[id].op != Op::constant) return std::nullopt;
  return nodes_[id].immediate;
}

int LaneGraph::intern(const Node& node) {
  if (2 * nodes_.size() >= buckets_.size()) {
    buckets_.assign(std::max<std::size_t>(128, 4 * buckets_.size()), none);
    for (std::size_t id = 0; id < nodes_.size(); ++id) bucket_of(nodes_[id]) = static_cast<int>(id);
  }
  int& bucket = bucket_of(node);
  if (bucket == none) {
    bucket = static_cast<int>(nodes_.size());
    nodes_.push_back(node);
  }
  return bucket;
}

int& LaneGraph::bucket_of(const Node& node) {
  static_assert(std::has_unique_object_representations_v<Node>);
  for (auto hash = std::hash<std::string_view>{}({reinterpret_cast<const char*>(&node), sizeof node});; ++hash) {
    int& bucket = buckets_[hash & (buckets_.size() - 1)];
    if (bucket == none || nodes_[bucket] == node) return bucket;
  }
}

int LaneGraph::fold_constants(const Node& node) {
  if (!is_arithmetic(node.op)) return none;
  std::array<std::uint32_t, 3> words = {0, node.immediate, 0};
  for (int position = 0; position < node.arity(); ++position) {
    const auto bits = constant_at(node.arguments[position]);
    if (!bits) return none;
    words[position] = *bits;
  }
  return constant(evaluate(node.op, words[0], words[1], words[2]));
}

int LaneGraph::simplify_with_constant(const Node& node, std::uint32_t second) {
  const int first = node.arguments[0];
  const auto number = std::bit_cast<float>(second);
  if (neutral_bits(node.op) == second) return first;
  switch (node.op) {
    case Op::mul_i32:
    case Op::mul_high:
    case Op::bit_and: return second == 0 ? constant(0) : none;
    case Op::div_f32:
      return has_exact_reciprocal(number) ? add(Op::mul_f32, first, constant(std::bit_cast<std::uint32_t>(1 / number)))
                                          : none;
    case Op::minimum_f32: return std::isnan(number) ? constant(second) : add(Op::min_f32, constant(second), first);
    case Op::maximum_f32: return std::isnan(number) ? constant(second) : add(Op::max_f32, constant(second), first);
    case Op::shift_left:
    case Op::shift_right:
      if (second >= 32) return constant(0);
      [[fallthrough]];
    case Op::shift_right_signed:
      return add({.op = node.op, .immediate = std::min(second, 31U), .arguments = {first, none, none, none}});
    default: return none;
  }
}

int LaneGraph::simplify_by_producer(const Node& node) {
  const Node producer = nodes_[node.arguments[0]];
  const auto loads = [&](Format format) { return producer.op == Op::load && producer.format == format; };
  const auto keeps_upper_half = [&](const Node& masking) {
    return masking.op == Op::bit_and && constant_at(masking.arguments[1]) == static_cast<std::uint32_t>(upper_half);
  };
  switch (node.op) {
    case Op::select:
      if (producer.op == Op::constant) return node.arguments[producer.immediate != 0 ? 1 : 2];
      return node.arguments[1] == node.arguments[2] ? node.arguments[1] : none;
    // Narrowing what was just widened gives the same bits, so a copy keeps the payload of a NaN.
    case Op::to_bf16:
      if (loads(Format::upper)) return node.arguments[0];
      return keeps_upper_half(producer) ? producer.arguments[0] : none;
    case Op::bit_and: return loads(Format::upper) && keeps_upper_half(node) ? node.arguments[0] : none;
    case Op::to_f16:
      if (loads(Format::f16)) return intern(with_format(producer, Format::u16));
      return producer.op == Op::from_f16 ? producer.arguments[0] : none;
    case Op::from_f16: return loads(Format::u16) ? intern(with_format(producer, Format::f16)) : none;
    case Op::store: {
      if (producer.op != Op::to_f16 || node.format != Format::u16) return none;
      Node converting = with_format(node, Format::f16);
      converting.arguments[0] = producer.arguments[0];
      return intern(converting);
    }
    default: return none;
  }
}

}  // namespace tilery::detail::lanes

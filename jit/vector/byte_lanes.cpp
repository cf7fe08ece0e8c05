// A lane holds the lowest bytes of four values. That is all that a sum, a product or a store needs. An order needs the
// whole values, so the range of each is tracked.
#include "jit/vector/byte_lanes.hpp"

#include <algorithm>
#include <vector>

#include "jit/vector/values.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::int32_t in_each_byte(int byte) { return static_cast<std::int32_t>((byte & 0xffU) * 0x01010101U); }

/// In which of the two ways the lowest byte is the whole value.
struct Fit {
  bool as_signed = false, as_unsigned = false;

  [[nodiscard]] bool at_all() const { return as_signed || as_unsigned; }
  /// Flips the top bit of signed bytes, which gives them the order of unsigned ones, and back.
  [[nodiscard]] Ints as_ordered(Ints bytes) const { return bytes ^ in_each_byte(as_unsigned ? 0 : 0x80); }
  Fit operator&(Fit other) const { return {as_signed && other.as_signed, as_unsigned && other.as_unsigned}; }
};

Ints bytewise(Op op, Ints a, Ints b) { return {*a.graph(), a.graph()->add(op, a.id(), b.id_in(*a.graph()))}; }

Ints scale_bytes(Ints a, Ints factor) {
  constexpr std::int32_t even = 0x00ff00ff;
  return (((a & even) * (factor & 0xff)) & even) | (((shift_unsigned(a, 8) & even) * (factor & 0xff) & even) << 8);
}

Mask bytes_differ(Ints a, Ints b) {
  return primitive<Mask, Op::sub_u8>(Ints(0), bytewise(Op::min_u8, a ^ b, in_each_byte(1)));
}
Ints select_bytes(Mask mask, Ints a, Ints b) { return b ^ (mask & (a ^ b)); }

Ints extreme_bytes(Op op, Ints a, Ints b, Fit fit) {
  return fit.as_ordered(bytewise(op, fit.as_ordered(a), fit.as_ordered(b)));
}

class BytePacker {
 public:
  explicit BytePacker(const Dataflow& flow) : flow_(flow), graph_(program_.graph()) {}

  std::optional<VectorProgram> run() && {
    for (const VectorOperand& operand : flow_.operands) {
      const Stride along_rows = operand.along_rows == Stride::zero ? Stride::zero : Stride::any;
      const bool is_packed = operand.along_columns != Stride::zero;
      if (is_packed && (operand.along_columns != Stride::unit || size_of(operand.dtype) != 1)) return std::nullopt;
      program_.add_operand(is_packed ? VectorOperand{i32, along_rows, Stride::unit} : operand);
    }
    for (const Node& node : flow_.nodes) {
      if (node.op == Op::mul_f32) return std::nullopt;  // It was kept out of an FMA, and would now be merged.
      fits_.push_back(fit_of(node));
      const bool takes_bytes = is_packed(std::ssize(ids_)) || node.op == Op::reduce;
      const std::optional<Ints> value = takes_bytes ? packed(node) : copied(node);
      if (!value) return std::nullopt;
      ids_.push_back(value->id());
    }
    for (const auto& store : flow_.stores) program_.add_store({ids_[store.node], store.overwrites_input});
    return std::move(program_);
  }

 private:
  [[nodiscard]] bool is_packed(std::ptrdiff_t id) const { return flow_.variations[id].along_columns; }
  [[nodiscard]] Ints word(int id) { return {graph_, ids_[id]}; }
  [[nodiscard]] Ints bytes(int id) { return is_packed(id) ? word(id) : (word(id) & 0xff) * in_each_byte(1); }

  /// Whether it is the second half of `x << 24 >> 24`, which brings an i8 back into its range.
  [[nodiscard]] bool wraps(const Node& node) const {
    const auto shifts = [](const Node& each, Op op) {
      return each.op == op && each.arity() == 1 && each.immediate == 24;
    };
    return shifts(node, Op::shift_right_signed) && shifts(flow_.nodes[node.arguments[0]], Op::shift_left);
  }

  [[nodiscard]] Fit fit_of(const Node& node) const {
    const auto of = [&](int position) { return fits_[node.arguments[position]]; };
    const auto value = static_cast<std::int32_t>(node.immediate);
    switch (node.op) {
      case Op::constant: return {value >= INT8_MIN && value <= INT8_MAX, value >= 0 && value <= UINT8_MAX};
      case Op::load: return {node.format == Format::i8, node.format == Format::u8};
      case Op::eq_i32:
      case Op::gt_i32: return {.as_signed = true};
      case Op::bit_and: return {of(0).as_signed && of(1).as_signed, of(0).as_unsigned || of(1).as_unsigned};
      case Op::bit_or:
      case Op::bit_xor:
      case Op::min_i32:
      case Op::max_i32: return of(0) & of(1);
      case Op::select: return of(1) & of(2);
      case Op::shift_right_signed: return wraps(node) ? Fit{.as_signed = true} : of(0);
      default: return {};
    }
  }

  Ints copied(Node node) {
    for_each_argument(node, [&](int& argument) { argument = ids_[argument]; });
    return {graph_, graph_.add(node)};
  }

  std::optional<Ints> packed(Node node) {
    if (node.op == Op::load || node.op == Op::store) {
      node.format = Format::word;
      if (node.op == Op::store) node.arguments[0] = bytes(node.arguments[0]).id();
      return Ints(graph_, graph_.add(node));
    }
    if (node.op == Op::select) {
      return select_bytes(bytes(node.arguments[0]), bytes(node.arguments[1]), bytes(node.arguments[2]));
    }
    if (node.op == Op::reduce) return extreme(node);
    if (node.arity() == 1) return shifted_bytes(node);
    return node.arity() == 2 ? binary(node.op, node.arguments[0], node.arguments[1]) : std::nullopt;
  }

  std::optional<Ints> binary(Op op, int first, int second) {
    const Ints a = bytes(first), b = bytes(second);
    const Fit fit = fits_[first] & fits_[second];
    switch (op) {
      case Op::add_i32: return bytewise(Op::add_u8, a, b);
      case Op::sub_i32: return bytewise(Op::sub_u8, a, b);
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return bytewise(op, a, b);
      case Op::mul_i32:
        if (is_packed(first) && is_packed(second)) return std::nullopt;
        return is_packed(first) ? scale_bytes(a, word(second)) : scale_bytes(b, word(first));
      default: break;
    }
    if (!fit.at_all()) return std::nullopt;
    switch (op) {
      case Op::eq_i32: return ~bytes_differ(a, b);
      case Op::gt_i32: return bytes_differ(extreme_bytes(Op::max_u8, a, b, fit), b);
      case Op::min_i32: return extreme_bytes(Op::min_u8, a, b, fit);
      case Op::max_i32: return extreme_bytes(Op::max_u8, a, b, fit);
      default: return std::nullopt;
    }
  }

  std::optional<Ints> shifted_bytes(const Node& node) {
    if (wraps(node)) return bytes(flow_.nodes[node.arguments[0]].arguments[0]);
    const Ints a = bytes(node.arguments[0]);
    const int count = static_cast<int>(std::min(node.immediate, 8U));
    if (node.op == Op::shift_left) return (a << count) & in_each_byte(0xff << count);
    if (node.op != Op::shift_right_signed || !fits_[node.arguments[0]].as_unsigned) return std::nullopt;
    return shift_unsigned(a, count) & in_each_byte(0xff >> count);
  }

  std::optional<Ints> extreme(Node node) {
    const Fit fit = fits_[node.arguments[0]];
    if ((node.combine != Op::min_i32 && node.combine != Op::max_i32) || !fit.at_all()) return std::nullopt;
    node.combine = node.combine == Op::max_i32 ? Op::max_u8 : Op::min_u8;
    node.immediate = node.combine == Op::max_u8 ? 0 : UINT32_MAX;
    node.arguments[0] = fit.as_ordered(bytes(node.arguments[0])).id();
    Ints total(graph_, graph_.add(node));
    for (const int shift : {16, 8}) total = bytewise(node.combine, total, total >> shift);
    fits_.back() = fit;
    return (total & 0xff) - (fit.as_unsigned ? 0 : 0x80);
  }

  const Dataflow& flow_;
  VectorProgram program_;
  LaneGraph& graph_;
  std::vector<int> ids_;  ///< For each node of `flow_`, its value in `graph_`.
  std::vector<Fit> fits_;
};

}  // namespace

std::optional<VectorProgram> pack_bytes(const Dataflow& flow) {
  const auto varies = [](const Variation& variation) { return variation.along_columns; };
  return std::ranges::any_of(flow.variations, varies) ? BytePacker(flow).run() : std::nullopt;
}

}  // namespace tilery::detail::lanes

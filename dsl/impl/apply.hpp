#pragma once

#include <utility>

#include "../apply.hpp"
#include "../elementwise.hpp"
#include "../indexing.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// Turns an `Input` into the alternative of `Argument` that its parameter takes.
class InputReader {
 public:
  InputReader(Trace& trace, const OpSignature& op, const OpParameter& parameter, Location where)
      : trace_(trace), op_(op), parameter_(parameter), where_(where) {}

  Argument read(const Input& input) {
    if (input.operands.empty() && !input.is_list) return read_plain(input);
    switch (parameter_.takes) {
      case Takes::tensor: return tensor(only(input));
      case Takes::tensors: return list(input, &InputReader::tensor);
      case Takes::operand: return trace_.read(only(input), where_);
      case Takes::extent: return extent(only(input));
      case Takes::extents: return list(input, &InputReader::extent);
      case Takes::integer: return integer(only(input));
      case Takes::integers: return list(input, &InputReader::integer);
      case Takes::counts: return input.is_list ? Argument(list(input, &InputReader::integer)) : tensor(only(input));
      case Takes::number: return number(only(input));
      case Takes::flag: return expect(only(input), Scalar::Kind::truth).number != 0;
      case Takes::scalar:
        if (only(input).value.kind == Scalar::Kind::tensor) refuse();
        return trace_.read(only(input), where_);
      default: refuse();
    }
  }

 private:
  [[noreturn]] void refuse() const {
    constexpr std::string_view wanted[] = {"a tensor",
                                           "a list of tensors",
                                           "a scalar",
                                           "a tensor or a scalar",
                                           "an integer",
                                           "a list of integers",
                                           "a constant integer",
                                           "a list of constant integers",
                                           "a tensor or a list of integers",
                                           "a number",
                                           "true or false",
                                           "a word",
                                           "a dtype"};
    trace_.builder.fail(
        where_, message("{}: {} must be {}", op_.name, parameter_.name, wanted[static_cast<int>(parameter_.takes)]));
  }

  [[nodiscard]] Argument read_plain(const Input& input) const {
    const bool is_none = input.plain == Takes::operand;
    if (is_none ? parameter_.fallback != "null" : parameter_.takes != input.plain) refuse();
    if (is_none) return {};
    return input.plain == Takes::word ? Argument(input.word) : Argument(input.dtype);
  }

  [[nodiscard]] const Operand& only(const Input& input) const {
    if (input.is_list) refuse();
    return input.operands[0];
  }

  [[nodiscard]] const Binding& expect(const Operand& operand, Scalar::Kind kind) const {
    if (operand.value.kind != kind) refuse();
    return operand.value.binding;
  }

  template <class T>
  std::vector<T> list(const Input& input, T (InputReader::*element)(const Operand&)) {
    std::vector<T> elements;
    for (const Operand& operand : input.operands) elements.push_back((this->*element)(operand));
    return elements;
  }

  ValueId tensor(const Operand& operand) { return trace_.read(expect(operand, Scalar::Kind::tensor), where_); }
  Extent extent(const Operand& operand) { return trace_.read_int(expect(operand, Scalar::Kind::integer), where_); }

  std::int64_t integer(const Operand& operand) {
    const std::optional<std::int64_t> constant = trace_.builder.exprs.as_constant(extent(operand).valid);
    if (!constant) refuse();
    return *constant;
  }

  double number(const Operand& operand) {
    return operand.value.kind == Scalar::Kind::real ? operand.value.real : static_cast<double>(integer(operand));
  }

  Trace& trace_;
  const OpSignature& op_;
  const OpParameter& parameter_;
  Location where_;
};

/// Traces the body of a library op into the node's block. The node's results are the very values that the body made,
/// so a pass may put the block's nodes in its place.
inline std::vector<ValueId> apply_library_op(Trace& trace, Node node) {
  struct Call {
    Builder& builder;
    Context context = builder.context;
    Location site = builder.call_site;
    std::string_view callee = builder.callee;
    ~Call() {
      builder.context = std::move(context);
      builder.call_site = site;
      builder.callee = callee;
    }
  };
  Builder& builder = trace.builder;
  {
    const Call outer{builder};
    const Transcript::Pause pause;
    if (builder.callee.empty()) std::tie(builder.call_site, builder.callee) = std::pair(node.where, node.op->name);
    builder.open_block(false);
    try {
      for (const Tensor& result : node.op->body(Arguments(node))) {
        node.results.push_back(trace.read(result.binding(), node.where));
      }
    } catch (...) {
      builder.close_block();
      throw;
    }
    node.blocks.push_back(builder.close_block());
  }
  std::vector<ValueId> results = node.blocks[0].tensor_yields = node.results;
  builder.append(std::move(node));
  return results;
}

TILERY_INLINE std::vector<Tensor> apply_all(const OpSignature& op, std::span<const Input> inputs, Location where) {
  Trace& trace = Trace::current(where);
  std::vector<Argument> args;
  args.reserve(inputs.size());
  trace.transcript.note(op, where);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const Operand& operand : inputs[i].operands) trace.transcript.note(operand.value, where);
    args.push_back(InputReader(trace, op, op.parameters[i], where).read(inputs[i]));
  }
  const std::vector<ValueId> values =
      op.body != nullptr ? apply_library_op(trace, {.op = &op, .args = std::move(args), .where = where})
                         : trace.builder.apply(op, std::move(args), where);
  if (op == div_op && inputs[1].operands[0].value.binding.is_loose) {
    trace.builder.warn(where,
                       "div: the count comes from shape(), which is a tile's bound and more than a tail holds; "
                       "valid_shape() gives the extent");
  }
  std::vector<Tensor> results;
  results.reserve(values.size());
  for (const ValueId value : values) results.push_back(trace.wrap(value, where));
  return results;
}

TILERY_INLINE Tensor apply(const OpSignature& op, std::initializer_list<Input> inputs) {
  return apply_all(op, inputs, inputs.begin()->operands[0].value.where)[0];
}

TILERY_INLINE Tensor apply_unary(const OpSignature& op, const Operand& x) { return apply(op, {x}); }
TILERY_INLINE Tensor apply_binary(const OpSignature& op, const Operand& a, const Operand& b) {
  return apply(op, {a, b});
}

TILERY_INLINE Tensor Arguments::tensor(std::string_view name) const {
  return Trace::current(node.where).wrap(node.tensor(name), node.where);
}

TILERY_INLINE std::optional<Tensor> Arguments::optional_tensor(std::string_view name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

TILERY_INLINE std::vector<Tensor> Arguments::tensors(std::string_view name) const {
  std::vector<Tensor> list;
  if (!has(name)) return list;
  for (const ValueId id : node.get<std::vector<ValueId>>(name)) {
    list.push_back(Trace::current(node.where).wrap(id, node.where));
  }
  return list;
}

TILERY_INLINE Operand Arguments::operand(std::string_view name) const {
  const Argument& argument = node.arg(name);
  if (const auto* truth = std::get_if<bool>(&argument)) return {*truth, node.where};
  if (const auto* whole = std::get_if<std::int64_t>(&argument)) return {*whole, node.where};
  if (const auto* real = std::get_if<double>(&argument)) return {*real, node.where};
  if (std::holds_alternative<Extent>(argument)) return {extent(name), node.where};
  return {tensor(name), node.where};
}

TILERY_INLINE Int Arguments::extent(std::string_view name) const {
  return Int(Trace::current(node.where).bind(node.get<Extent>(name)));
}

TILERY_INLINE Shape Arguments::extents(std::string_view name) const {
  Shape list;
  for (const Extent& entry : node.get<Extents>(name)) list.emplace_back(Trace::current(node.where).bind(entry));
  return list;
}

TILERY_INLINE std::optional<Tensor> Arguments::counts(std::string_view name) const {
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&node.arg(name))) return from_list(*list, node.where);
  return optional_tensor(name);
}

}  // namespace tilery::detail

// The way from a C++ function such as `exp(x)` to a node of the graph, and back for an op with a body.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph.hpp"
#include "tensor.hpp"

namespace tilery {

/// Sizes of groups, or lengths: a list of integers, or a rank-1 i32 or i64 tensor.
struct Counts {
  Counts() = default;
  Counts(std::initializer_list<std::int64_t> counts) : list(counts) {}
  Counts(std::vector<std::int64_t> counts) : list(std::move(counts)) {}
  Counts(const Tensor& counts) : tensor(counts) {}

  std::optional<std::vector<std::int64_t>> list{};
  std::optional<Tensor> tensor{};
};

namespace detail {

/// An argument as a C++ function got it. `apply` turns it into what the op's parameter takes.
struct Input {
  Input() = default;
  Input(const Operand& operand) : operands{operand} {}
  Input(const Scalar& scalar) : Input(Operand(scalar)) {}
  Input(const IntOperand& integer) : Input(Operand(Int(integer.binding))) {}
  Input(const Int& integer) : Input(Operand(integer)) {}
  Input(const Tensor& tensor) : Input(Operand(tensor)) {}
  template <class T>
  requires std::is_arithmetic_v<T> Input(T number) : Input(Operand(number)) {}
  Input(std::string text) : word(std::move(text)), plain(Takes::word) {}
  Input(DType type) : dtype(type), plain(Takes::dtype) {}
  Input(const Counts& counts) : Input(counts.tensor ? Input(counts.tensor) : Input(counts.list)) {}
  template <class T>
  Input(const std::vector<T>& list) : operands(list.begin(), list.end()), is_list(true) {}
  template <class T>
  Input(const std::optional<T>& optional) : Input(optional ? Input(*optional) : Input()) {}

  std::vector<Operand> operands{};
  bool is_list = false;
  // No variant, whose destructor g++ 12 would inline into the user's code and then warn about.
  std::string word{};
  DType dtype = f32;
  Takes plain = Takes::operand;  ///< Says so if it is `word` or `dtype`.
};

/// Traces an op. There is one input for each of its parameters; an empty one stands for none, not for the default.
std::vector<Tensor> apply_all(const OpSignature& op, std::span<const Input> inputs, Location where);

inline std::vector<Tensor> apply_all(const OpSignature& op, std::initializer_list<Input> inputs, Location where) {
  return apply_all(op, std::span(inputs.begin(), inputs.size()), where);
}

/// The same for an op with one result, at the line of its first argument.
Tensor apply(const OpSignature& op, std::initializer_list<Input> inputs);
Tensor apply_unary(const OpSignature& op, const Operand& x);
Tensor apply_binary(const OpSignature& op, const Operand& a, const Operand& b);

/// The arguments of a node in the user's types, for DSL code that stands for it.
class Arguments {
 public:
  explicit Arguments(const Node& call) : node(call) {}

  [[nodiscard]] bool has(std::string_view name) const { return node.has(name); }
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  [[nodiscard]] std::optional<Tensor> optional_tensor(std::string_view name) const;
  /// Empty if the argument is none.
  [[nodiscard]] std::vector<Tensor> tensors(std::string_view name) const;
  [[nodiscard]] Operand operand(std::string_view name) const;
  [[nodiscard]] Int extent(std::string_view name) const;
  [[nodiscard]] Shape extents(std::string_view name) const;
  /// A list becomes an i64 tensor.
  [[nodiscard]] std::optional<Tensor> counts(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return node.integer(name); }
  [[nodiscard]] double number(std::string_view name) const { return node.get<double>(name); }
  [[nodiscard]] bool flag(std::string_view name) const { return node.get<bool>(name); }
  [[nodiscard]] const std::string& word(std::string_view name) const { return node.get<std::string>(name); }
  [[nodiscard]] std::optional<DType> dtype(std::string_view name) const {
    return has(name) ? std::optional(node.get<DType>(name)) : std::nullopt;
  }

  const Node& node;
};

}  // namespace detail
}  // namespace tilery

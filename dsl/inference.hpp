#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "builder.hpp"

namespace tilery::detail {

/// One op being checked. Its errors name the op and the user's line.
class Inference {
 public:
  Inference(Builder& builder, Node& checked)
      : graph(builder.graph), exprs(builder.exprs), node(checked), builder_(builder) {}

  template <class... Values>
  [[noreturn]] void fail(std::string_view pattern, const Values&... values) const {
    builder_.fail(node.where, message("{}: {}", node.op->name, message(pattern, values...)));
  }
  /// A rule on integers that may be known only at run time. They fill the `{}` of `pattern`.
  void require(Expr condition, const std::string& pattern, const std::vector<Expr>& values = {});
  void require_equal(Extent a, Extent b, const std::string& pattern);
  void require_class(DType dtype, TypeClass type_class) const;
  void require_fit(const Argument& scalar, DType dtype);
  /// The operand `name` must be a scalar, or a float tensor of rank 0.
  void require_number(std::string_view name) const;
  void require_word(std::string_view name, const std::vector<std::string_view>& choices) const;

  /// A copy, as adding a value moves the others.
  [[nodiscard]] Value value(std::string_view name) const { return graph[node.tensor(name)]; }
  [[nodiscard]] std::string describe(std::string_view name) const { return graph.describe(node.tensor(name)); }

  /// Checks a dim or a list of distinct dims, and rewrites the argument to count from the front.
  int dim(std::string_view name, int rank);
  std::vector<std::int64_t> dims(std::string_view name, int rank);

  /// Checks that an extent is not negative.
  Extent size(Extent extent, std::string_view name);
  Extents sizes(std::string_view name);

  /// The shape that both broadcast to. `operands` names them in an error.
  Extents broadcast(const Extents& a, const Extents& b, const std::string& operands);
  void broadcast_to(const Extents& from, const Extents& to, const std::string& operands);

  void result(DType dtype, Extents extents);

  Graph& graph;
  ExprPool& exprs;
  Node& node;

 private:
  [[nodiscard]] int wrap_dim(std::string_view name, std::int64_t dim, int rank) const;
  void stretch(Extent from, Extent to, const std::string& operands);

  Builder& builder_;
};

/// The dtype that tensors and scalars promote to. Arguments that are neither are passed over.
[[nodiscard]] DType promoted_dtype(const Graph& graph, std::span<const Argument> operands);

/// Whether a dim of an operand is stretched to the matching dim of a result, rather than read along with it.
[[nodiscard]] inline bool stretches(Extent from, Extent to) { return from.bound == 1 && from.valid != to.valid; }

}  // namespace tilery::detail

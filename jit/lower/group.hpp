// Ops that will run as one step. All shapes here are squeezed: they lack the dims whose extent is the constant 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/plan/plan.hpp"
#include "jit/vector/program.hpp"

namespace tilery::detail {

struct BlockFormat;

/// A value inside a step. It has the group's shape, or that shape without the reduced dim: one value for each row.
struct Term {
  enum class Kind : std::uint8_t { load, pick, padded, constant, promote, cast, bitcast, apply, reduce, product };

  Kind kind;
  DType dtype;
  std::vector<const Term*> operands{};
  std::string_view word{};     ///< The op of `apply`, and the rounding of `cast`.
  const Node* node = nullptr;  ///< Set if it is the result of that op, rather than part of it.
  View view{};                 ///< Of a term that `is_read`.
  Argument scalar{};           ///< Of a constant: a bool, an integer or a double.
  Reduction reduction{};       ///< Of `reduce`.
  bool adds_two_products = false;

  [[nodiscard]] bool is_read() const { return kind == Kind::load || kind == Kind::pick || kind == Kind::padded; }
};

/// The matmul of a group. Its views are not squeezed, and both have all of the result's leading dims.
struct Product {
  const Node* node;
  View a, b;
  std::optional<View> b_offset{}, b_scale{};
  const BlockFormat* b_format = nullptr;  ///< If set, `b` has bytes along k, and so has an `a` of u8.
  std::vector<View::Dim> depth{};  ///< If `a` is windows, the dims that its k runs over; if depthwise, then n too.
};

/// The `gather` or `index_select` of a group.
struct Pick {
  const Term* term;  ///< Its view has what an index of 0 would pick.
  View index;        ///< With the dims of that view.
  Step alone;        ///< The routine for when nothing is fused with it. Its operands are `x` and `index`, so far.
};

/// A `masked_pad` of a group.
struct Padding {
  const Term* term = nullptr;  ///< Its view has the group's dims, but only the extents of what lies inside.
  View before;                 ///< Its extents count the padding in front.
  View value;
};

/// The `quantize` that a group ends in.
struct Quantization {
  ValueId value;
  const Term* term;
  const BlockFormat* format;
  View blocks;
};

struct Output {
  const Term* term;
  View view;
};

struct Group {
  static constexpr int no_axis = -1;

  std::vector<Expr> extents;
  const Node* cause;   ///< The node that it was opened for.
  int axis = no_axis;  ///< The dim that its reductions run along.
  std::optional<Product> product{};
  std::optional<Pick> pick{};
  std::vector<Padding> paddings{};             ///< Only of an elementwise group without a pick.
  std::optional<Quantization> quantization{};  ///< Set as it closes.
  const Node* fallible = nullptr;  ///< The op that can raise an error. There is at most one, so that it can be named.
  std::vector<const Term*> loads{};
  std::vector<ValueId> members{};  ///< The values of the graph that are its terms.
  std::vector<Output> outputs{};

  [[nodiscard]] int rank() const { return static_cast<int>(extents.size()); }
  [[nodiscard]] bool is_elementwise() const { return axis == no_axis && !product; }
  [[nodiscard]] std::size_t operand_count() const { return loads.size() + paddings.size() + outputs.size(); }
  /// All that it reads and writes.
  [[nodiscard]] std::vector<const View*> views() const;
};

}  // namespace tilery::detail

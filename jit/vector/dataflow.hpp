#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/vector/node.hpp"
#include "jit/vector/program.hpp"

namespace tilery::detail::lanes {

/// Where a value can differ, and when it is known.
struct Variation {
  bool along_rows = false;
  bool along_columns = false;
  int level = 0;  ///< The longest chain of reductions that it waits for.
};

/// A finished program: only what its stores need, with each lone product merged into the sum that it feeds.
struct Dataflow {
  std::vector<VectorOperand> operands;
  std::vector<Node> nodes;
  std::vector<Variation> variations;  ///< One for each node.
  std::vector<VectorProgram::Store> stores;
  int reductions = 0;

  /// Whether a store happens once for each row, not for each element.
  [[nodiscard]] bool is_row_store(int node) const { return !variations[node].along_columns; }

  /// Whether any operand differs from row to row.
  [[nodiscard]] bool has_rows() const;

  /// Equal only for equal programs.
  [[nodiscard]] std::string identity() const;
};

[[nodiscard]] Dataflow finish_program(const VectorProgram& program);

/// The operands of a program that only copies one to the other, in the same dtype.
struct Copy {
  int from, to;
};

[[nodiscard]] std::optional<Copy> as_copy(const Dataflow& flow);

/// A rough price of a node for one vector, where a plain primitive is 1. It leaves out gathering and scattering.
[[nodiscard]] int cost_of(const Node& node);

/// What loading or storing a vector lane by lane adds to that.
inline constexpr int gather_cost = 32;

}  // namespace tilery::detail::lanes

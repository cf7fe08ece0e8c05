#pragma once

#include <span>
#include <string_view>

#include "dsl/signature.hpp"
#include "jit/graph/op_traits.hpp"
#include "jit/vector/program.hpp"

namespace tilery::detail {

/// The row of an elementwise op that is one function of its operands, as `apply_elementwise` describes them.
struct LaneOp {
  const OpSignature& op;
  Lanes (*build)(std::span<const Lanes>);
  OpTraits traits{};
  /// An op whose word argument chooses another form has one more row, named OP_WORD.
  std::string_view name = op.name;
};

[[nodiscard]] std::span<const LaneOp> lane_ops();

/// Throws if there is none of that name.
[[nodiscard]] const LaneOp& lane_op(std::string_view name);

}  // namespace tilery::detail

#pragma once

#include <vector>

#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {

/// All that the interpreter and the oracle know of a primitive op, or of `empty`.
struct Reference {
  const OpSignature& op;
  /// The results, which may be views of the operands.
  std::vector<Array> (*exact)(const OpCall&);
  /// What a correct back end may give. The results may be widened, and a half is not yet rounded.
  std::vector<Bounds> (*bound)(const BoundsCall&);
};

/// Throws if the op has no row.
[[nodiscard]] Reference reference_of(const OpSignature& op);

[[nodiscard]] inline std::vector<Array> evaluate_op(const OpCall& call) {
  return reference_of(*call.node.op).exact(call);
}

}  // namespace tilery::detail

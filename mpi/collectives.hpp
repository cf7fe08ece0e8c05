// Ops that all ranks of a communicator run together. Each rank must reach the same ones in the same order.
#pragma once

#include "../dsl/shapes.hpp"
#include "communicator.hpp"

namespace tilery {

/// The sum of all ranks' `x`, added in the order of the ranks. f16 and bf16 are summed in f32, and rounded once.
Tensor all_reduce(const TensorOperand& x, const Communicator& communicator);

/// All ranks' `x`, joined along `dim` in the order of the ranks.
Tensor all_gather(const TensorOperand& x, const Communicator& communicator, DimOptions options = {});

/// This rank's part of what `all_reduce` gives, when that is cut along `dim` into equal parts.
Tensor reduce_scatter(const TensorOperand& x, const Communicator& communicator, DimOptions options = {});

struct Received {
  Tensor rows;    ///< In the order of their senders.
  Tensor counts;  ///< How many came from each rank, as i64.
};

/// Sends the first `counts[0]` rows of `x` to rank 0, the next `counts[1]` to rank 1, and so on.
Received all_to_all(const TensorOperand& x, const Counts& counts, const Communicator& communicator);

}  // namespace tilery

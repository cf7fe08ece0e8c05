#pragma once

#include <vector>

#include "bench/matmul/problem.hpp"

namespace tilery::bench {

/// The f32 layers of well-known models. Convolutions are given as the products that they become.
[[nodiscard]] std::vector<Shape> model_shapes();

/// Transposed operands, tiny batches, long sums and the like.
[[nodiscard]] std::vector<Shape> regime_shapes();

}  // namespace tilery::bench

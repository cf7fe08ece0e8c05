// The work of one core on some rows and columns of a quantised product.
#pragma once

#include "jit/matmul/matmul.hpp"
#include "jit/matmul/micro_kernel.hpp"
#include "jit/matmul/quantized/decoding.hpp"
#include "jit/matmul/quantized/kernels.hpp"

namespace tilery::detail::quantized {

/// What a step multiplies with. Exactly one of `integers` and `floats` is set.
struct Means {
  const BlockFormat* format = nullptr;  ///< Null for bytes in groups.
  Grouping grouping{};
  BlockDecoders blocks{};
  Decoders<ScaledBytes> bytes{};
  const Kernels* integers = nullptr;
  MicroKernels* floats = nullptr;
};

struct Tile {
  /// `k` counts values, and the rows of `scales` and `offsets` are groups. For integer kernels, `a.data` has strips.
  MatrixProduct product;
  PackedWindow packed;  ///< `b` again, if it has a packed copy.
  bool
      has_few_rows;  ///< Of the whole product. Each panel is then read as it is, since decoding it first would not pay.
};

/// Gives the f32 sums, which lie in the core's scratch for tasks.
[[nodiscard]] Matrix multiply_tile(const Tile& tile, const Means& means, Core& core);

}  // namespace tilery::detail::quantized

// The work of one core on some rows and columns of a quantised product.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/constant.hpp"
#include "jit/matmul/micro_kernel.hpp"
#include "jit/matmul/quantized/decoding.hpp"
#include "jit/matmul/quantized/kernels.hpp"
#include "jit/step/core.hpp"

namespace tilery::detail::quantized {

/// What a step multiplies with. Exactly one of `integers` and `floats` is set.
struct Means {
  const BlockFormat& format;
  Decoders decoders;
  const Kernels* integers;
  MicroKernels* floats;
};

struct Tile {
  std::int64_t m, k, n;  ///< `k` counts values.
  bool has_few_rows;     ///< Of the whole product: each panel is read as it is, since decoding it first would not pay.
  Matrix a;              ///< Floats. For integer kernels only `data` counts, and has strips.
  Matrix b;              ///< The bytes of the file, with a column for each row of the weight.
  PackedWindow packed;   ///< The same, if there is a packed copy.
};

/// Gives the f32 sums, which lie in the core's scratch for tasks.
[[nodiscard]] Matrix multiply_tile(const Tile& tile, const Means& means, Core& core);

}  // namespace tilery::detail::quantized

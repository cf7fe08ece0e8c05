// Vector code that reads a packed panel, for every back end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/matmul.hpp"
#include "jit/matmul/quantized/layout.hpp"

namespace tilery::detail::quantized {

struct PackedBlocks {
  Coding coding;
  const std::byte* data;
  std::int64_t count;
};

/// Steps of i8 or u8 codes, and 16 floats of each kind for each of their groups.
struct ScaledBytes {
  Grouping grouping;
  std::int64_t steps;
  std::int64_t first_steps;  ///< What is left of the first group.
  const float* scales;
  const float* offsets;  ///< Or null.
  const std::byte* codes = nullptr;
};

template <class Panel>
struct Decoders {
  /// Writes the values, as rows of 16 f32 that lie `stride` bytes apart.
  void (*widen)(Panel panel, std::byte* values, std::int64_t stride);
  /// Adds the product of a row with the values to 16 sums.
  void (*multiply_row)(Panel panel, const float* row, float* sums);
};

struct BlockDecoders : Decoders<PackedBlocks> {
  /// Writes the groups in the expanded layout.
  void (*expand)(PackedBlocks panel, std::byte* expanded);
};

[[nodiscard]] BlockDecoders decoders_for(const Coding& coding);
[[nodiscard]] Decoders<ScaledBytes> decoders_for(DType codes);

}  // namespace tilery::detail::quantized

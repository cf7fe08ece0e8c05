// Vector code that reads the first blocks of a packed panel, for every back end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/quantized/layout.hpp"

namespace tilery::detail::quantized {

struct Decoders {
  /// Writes their groups in the expanded layout.
  void (*expand)(const Coding& coding, const std::byte* packed, std::int64_t blocks, std::byte* expanded);
  /// Writes their values, as rows of 16 f32 that lie `stride` bytes apart.
  void (*widen)(const Coding& coding, const std::byte* packed, std::int64_t blocks, std::byte* values,
                std::int64_t stride);
  /// Adds the product of a row with their values to 16 sums.
  void (*multiply_row)(const Coding& coding, const std::byte* packed, std::int64_t blocks, const float* row,
                       float* sums);
};

[[nodiscard]] Decoders decoders_for(const Coding& coding);

}  // namespace tilery::detail::quantized

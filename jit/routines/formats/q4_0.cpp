// An f16 scale, and 16 bytes of nibbles.
#include <algorithm>
#include <cmath>

#include "jit/routines/formats/parts.hpp"
#include "jit/support/half.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q4_0(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  unpack_nibbles(block + 2, 32, 16, terms);
}

// The first value of the greatest magnitude gets the code 0.
void quantize_q4_0(const float* values, std::int64_t count, std::byte* block) {
  for (const float* end = values + 32 * count; values != end; values += 32, block += 18) {
    float extreme = values[0];
    for (int i = 1; i < 32 && !std::isnan(extreme); ++i) {
      if (!(std::fabs(values[i]) <= std::fabs(extreme))) extreme = values[i];
    }
    const float scale = extreme / -8, inverse = scale == 0 ? 0 : 1 / scale;
    const auto code_of = [inverse](float value) {
      const float shifted = value * inverse + 8.5F;
      return std::isfinite(shifted) ? std::min(static_cast<int>(shifted), 15) : 0;
    };
    store(block, float_to_f16(std::isnan(scale) ? NAN : scale));
    for (int i = 0; i < 16; ++i)
      block[2 + i] = static_cast<std::byte>(code_of(values[i]) | code_of(values[16 + i]) << 4);
  }
}

}  // namespace

constinit const BlockFormat q4_0{.size = *find_block_size("q4_0"),
                                 .coding = {.values = 32, .group = 32, .bits = 4, .zero = 8},
                                 .unpack = unpack_q4_0,
                                 .quantize = quantize_q4_0};

}  // namespace tilery::detail::formats

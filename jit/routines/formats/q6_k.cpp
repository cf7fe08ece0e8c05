// 128 bytes of nibbles, 64 of high bits, 16 signed factors, and an f16 scale.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q6_k(const std::byte* block, UnpackedBlock& terms) {
  unpack_nibbles(block, 256, 64, terms);
  add_high_bits(block + 128, 2, 0, terms);
  add_high_bits(block + 160, 2, 128, terms);
  terms.scale_factors = load<std::array<std::int8_t, 16>>(block + 192);
  terms.scale = load<std::uint16_t>(block + 208);
}

}  // namespace

constinit const BlockFormat q6_k{.size = *find_block_size("q6_k"),
                                 .coding = {.values = 256, .group = 16, .bits = 6, .zero = 32},
                                 .unpack = unpack_q6_k};

}  // namespace tilery::detail::formats

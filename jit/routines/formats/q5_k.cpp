// 16 bytes of scale, min and factors, 32 of fifth bits, and 128 of nibbles.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q5_k(const std::byte* block, UnpackedBlock& terms) {
  unpack_six_bit_factors(block, terms);
  unpack_nibbles(block + 48, 256, 32, terms);
  add_high_bits(block + 16, 1, 0, terms);
}

}  // namespace

constinit const BlockFormat q5_k{.size = *find_block_size("q5_k"),
                                 .coding = {.values = 256, .group = 32, .bits = 5, .has_min = true},
                                 .unpack = unpack_q5_k};

}  // namespace tilery::detail::formats

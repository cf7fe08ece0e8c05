// 16 bytes of scale, min and factors, and 128 of nibbles.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q4_k(const std::byte* block, UnpackedBlock& terms) {
  unpack_six_bit_factors(block, terms);
  unpack_nibbles(block + 16, 256, 32, terms);
}

}  // namespace

constinit const BlockFormat q4_k{.size = *find_block_size("q4_k"),
                                 .coding = {.values = 256, .group = 32, .bits = 4, .has_min = true},
                                 .unpack = unpack_q4_k};

}  // namespace tilery::detail::formats

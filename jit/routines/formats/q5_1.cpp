// An f16 scale, an f16 min, 4 bytes of fifth bits, and 16 of nibbles.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q5_1(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  terms.min = load<std::uint16_t>(block + 2);
  unpack_nibbles(block + 8, 32, 16, terms);
  add_fifth_bits(block + 4, terms);
}

}  // namespace

constinit const BlockFormat q5_1{.size = *find_block_size("q5_1"),
                                 .coding = {.values = 32, .group = 32, .bits = 5, .has_min = true},
                                 .unpack = unpack_q5_1};

}  // namespace tilery::detail::formats

// An f16 scale, an f16 min, and 16 bytes of nibbles.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q4_1(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  terms.min = load<std::uint16_t>(block + 2);
  unpack_nibbles(block + 4, 32, 16, terms);
}

}  // namespace

constinit const BlockFormat q4_1{.size = *find_block_size("q4_1"),
                                 .coding = {.values = 32, .group = 32, .bits = 4, .has_min = true},
                                 .unpack = unpack_q4_1};

}  // namespace tilery::detail::formats

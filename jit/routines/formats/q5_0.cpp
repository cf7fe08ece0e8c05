// An f16 scale, 4 bytes of fifth bits, and 16 of nibbles.
#include "jit/routines/formats/parts.hpp"

namespace tilery::detail::formats {
namespace {

void unpack_q5_0(const std::byte* block, UnpackedBlock& terms) {
  terms.scale = load<std::uint16_t>(block);
  unpack_nibbles(block + 6, 32, 16, terms);
  add_fifth_bits(block + 2, terms);
}

}  // namespace

constinit const BlockFormat q5_0{.size = *find_block_size("q5_0"),
                                 .coding = {.values = 32, .group = 32, .bits = 5, .zero = 16},
                                 .unpack = unpack_q5_0};

}  // namespace tilery::detail::formats

#include <bit>
#include <cmath>

#include "tests/emulator/instruction.hpp"

namespace tilery::emulator {
namespace {

using Word = std::uint32_t;

template <class T = Word, class Function>
Value each_lane(const Inputs& in, const Function& function) {
  Value result;
  for (int lane = 0; lane < in.vector_bytes / 4; ++lane) result.set(lane, static_cast<T>(function(lane)));
  return result;
}

Word word(const Inputs& in, int operand, int lane) { return in.operands[operand].get<Word>(lane); }

template <std::size_t size>
using Bytes = std::array<std::uint8_t, size>;

template <std::size_t size>
Value low_bytes(const Inputs& in) {
  Value result;
  result.set(0, in.operands[1].get<Bytes<size>>(0));
  return result;
}

template <int size>
Value broadcast(const Inputs& in) {
  Value result;
  for (int lane = 0; lane < in.vector_bytes / size; ++lane) result.set(lane, in.operands[1].get<Bytes<size>>(0));
  return result;
}

template <int size>
Value insert(const Inputs& in) {
  Value result = in.operands[1];
  result.set(in.immediate % (in.vector_bytes / size), in.operands[2].get<Bytes<size>>(0));
  return result;
}

template <int size>
Value extract(const Inputs& in) {
  Value result;
  result.set(0, in.operands[1].get<Bytes<size>>(in.immediate % (in.vector_bytes / size)));
  return result;
}

Value permute(const Inputs& in) {
  return each_lane(in,
                   [&](int lane) { return word(in, 2, static_cast<int>(word(in, 1, lane) % (in.vector_bytes / 4))); });
}

Value permute_two(const Inputs& in) {
  const int lanes = in.vector_bytes / 4;
  return each_lane(in, [&](int lane) {
    const auto index = static_cast<int>(word(in, 0, lane) % (2 * lanes));
    return word(in, 1 + index / lanes, index % lanes);
  });
}

Value shuffle_lanes(const Inputs& in) {
  const int quads = in.vector_bytes / 16, half = quads / 2;  // Which is also the bits of each choice.
  return each_lane(in, [&](int lane) {
    const int quad = lane / 4;
    return word(in, 1 + quad / half, (in.immediate >> (quad * half)) % quads * 4 + lane % 4);
  });
}

template <class T>
Value truncate(const Inputs& in) {
  return each_lane<T>(in, [&](int lane) { return word(in, 1, lane); });
}

Value spread_mask(const Inputs& in) {
  return each_lane(in, [&](int lane) { return 0 - (word(in, 1, 0) >> lane & 1); });
}

Value test_bits(const Inputs& in) {
  return each_lane(in, [&](int lane) { return (word(in, 1, lane) & word(in, 2, lane)) != 0 ? -1 : 0; });
}

Value either_mask(const Inputs& in) {
  Value result;
  result.set(0, static_cast<std::uint16_t>(word(in, 0, 0) | word(in, 1, 0)));
  return result;
}

Value ternary_logic(const Inputs& in) {
  return each_lane(in, [&](int lane) {
    Word result = 0;
    for (int row = 0; row < 8; ++row) {
      const auto matches = [&](int operand) { return word(in, operand, lane) ^ ((row >> (2 - operand) & 1) - 1); };
      if ((in.immediate >> row & 1) != 0) result |= matches(0) & matches(1) & matches(2);
    }
    return result;
  });
}

template <class A, class B>
Value dot(const Inputs& in) {
  constexpr int group = 4 / sizeof(A);
  return each_lane(in, [&](int lane) {
    Word sum = word(in, 0, lane);
    for (int i = lane * group; i < (lane + 1) * group; ++i) sum += in.operands[1].get<A>(i) * in.operands[2].get<B>(i);
    return sum;
  });
}

/// Two fused multiply-adds, the upper halves first. Every subnormal that goes in or comes out becomes zero.
Value dot_bf16(const Inputs& in) {
  const auto flushed = [](Word bits) {
    return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
  };
  return each_lane<float>(in, [&](int lane) {
    float sum = flushed(word(in, 0, lane));
    for (const int shift : {0, 16}) {
      const auto factor = [&](int operand) { return flushed(word(in, operand, lane) << shift & 0xffff0000); };
      sum = flushed(std::bit_cast<Word>(std::fma(factor(1), factor(2), sum)));
    }
    return sum;
  });
}

}  // namespace

Rule written_rule(const Instruction& instruction) {
  switch (instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVNTPS:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU8:
    case ZYDIS_MNEMONIC_VMOVDQU16:
    case ZYDIS_MNEMONIC_VMOVDQU32:
    case ZYDIS_MNEMONIC_VMOVDQU64:
    case ZYDIS_MNEMONIC_VMOVDQA32:
    case ZYDIS_MNEMONIC_VMOVDQA64: return low_bytes<64>;
    case ZYDIS_MNEMONIC_KMOVB: return low_bytes<1>;
    case ZYDIS_MNEMONIC_KMOVW: return low_bytes<2>;
    case ZYDIS_MNEMONIC_KMOVD:
    case ZYDIS_MNEMONIC_VMOVD: return low_bytes<4>;
    case ZYDIS_MNEMONIC_KMOVQ:
    case ZYDIS_MNEMONIC_VMOVQ: return low_bytes<8>;
    case ZYDIS_MNEMONIC_VPBROADCASTB: return broadcast<1>;
    case ZYDIS_MNEMONIC_VPBROADCASTW: return broadcast<2>;
    case ZYDIS_MNEMONIC_VPBROADCASTD:
    case ZYDIS_MNEMONIC_VBROADCASTSS: return broadcast<4>;
    case ZYDIS_MNEMONIC_VPBROADCASTQ: return broadcast<8>;
    case ZYDIS_MNEMONIC_VBROADCASTI32X4:
    case ZYDIS_MNEMONIC_VBROADCASTF32X4: return broadcast<16>;
    case ZYDIS_MNEMONIC_VBROADCASTI32X8:
    case ZYDIS_MNEMONIC_VBROADCASTI64X4: return broadcast<32>;
    case ZYDIS_MNEMONIC_VPINSRD: return insert<4>;
    case ZYDIS_MNEMONIC_VINSERTI32X4:
    case ZYDIS_MNEMONIC_VINSERTF32X4: return insert<16>;
    case ZYDIS_MNEMONIC_VINSERTI32X8:
    case ZYDIS_MNEMONIC_VINSERTI64X4: return insert<32>;
    case ZYDIS_MNEMONIC_VEXTRACTI32X4:
    case ZYDIS_MNEMONIC_VEXTRACTF32X4: return extract<16>;
    case ZYDIS_MNEMONIC_VEXTRACTI32X8:
    case ZYDIS_MNEMONIC_VEXTRACTF32X8:
    case ZYDIS_MNEMONIC_VEXTRACTI64X4: return extract<32>;
    case ZYDIS_MNEMONIC_VPERMD:
    case ZYDIS_MNEMONIC_VPERMPS: return permute;
    case ZYDIS_MNEMONIC_VPERMI2D: return permute_two;
    case ZYDIS_MNEMONIC_VSHUFF32X4:
    case ZYDIS_MNEMONIC_VSHUFI32X4: return shuffle_lanes;
    case ZYDIS_MNEMONIC_VPMOVDB: return truncate<std::uint8_t>;
    case ZYDIS_MNEMONIC_VPMOVDW: return truncate<std::uint16_t>;
    case ZYDIS_MNEMONIC_VPMOVM2D: return spread_mask;
    case ZYDIS_MNEMONIC_VPTESTMD: return test_bits;
    case ZYDIS_MNEMONIC_VPTERNLOGD:
    case ZYDIS_MNEMONIC_VPTERNLOGQ: return ternary_logic;
    case ZYDIS_MNEMONIC_KORTESTW: return either_mask;
    case ZYDIS_MNEMONIC_VPDPBUSD: return dot<std::uint8_t, std::int8_t>;
    case ZYDIS_MNEMONIC_VPDPWSSD: return dot<std::int16_t, std::int16_t>;
    case ZYDIS_MNEMONIC_VDPBF16PS: return dot_bf16;
    case ZYDIS_MNEMONIC_VMOVSS: return instruction.operands.size() == 2 ? low_bytes<4> : Rule();
    default: return {};
  }
}

}  // namespace tilery::emulator

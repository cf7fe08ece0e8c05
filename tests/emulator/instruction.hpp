#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

namespace tilery::emulator {

/// The bytes of any operand, followed by zeros.
struct alignas(16) Value {
  std::array<std::uint8_t, 64> bytes{};

  template <class T>
  [[nodiscard]] T get(int lane) const {
    T element;
    std::memcpy(&element, &bytes[lane * sizeof(T)], sizeof(T));
    return element;
  }
  template <class T>
  void set(int lane, T element) {
    std::memcpy(&bytes[lane * sizeof(T)], &element, sizeof(T));
  }
};

struct Inputs {
  std::array<Value, 3> operands;  ///< In Intel's order, so the first is the destination as it was.
  int immediate = 0;
  int vector_bytes = 0;
};

/// What an instruction gives before its mask is applied. For a mask register, that is all ones or zeros in each lane.
using Rule = std::function<Value(const Inputs&)>;

struct Instruction {
  ZydisDecodedInstruction decoded{};
  std::vector<ZydisDecodedOperand> operands;  ///< Without the mask and the immediate.
  int immediate = -1;                         ///< -1 if it has none.
  Rule rule;                                  ///< Empty if it is not emulated.
};

inline bool is_mask(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_K0 &&
         operand.reg.value <= ZYDIS_REGISTER_K7;
}

/// Whether it is one element in memory that stands for a whole vector.
inline bool is_repeated(const Instruction& instruction, const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
         instruction.decoded.avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID;
}

/// For what no AVX2 instruction does: work across 128-bit lanes, on masks, and dot products. Else empty.
[[nodiscard]] Rule written_rule(const Instruction& instruction);

/// For an instruction that treats each 128-bit lane alike: the CPU itself runs its AVX form on each. Else empty.
[[nodiscard]] Rule lanewise_rule(const Instruction& instruction);

}  // namespace tilery::emulator

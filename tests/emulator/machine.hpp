#pragma once

#include <ucontext.h>

#include <span>

#include "tests/emulator/instruction.hpp"

namespace tilery::emulator {

/// The registers of a thread that a signal has stopped. Those that the CPU lacks last from one signal to the next.
class Machine {
 public:
  void load(ucontext_t& context);
  void save();

  /// False if it asks for aligned memory and gets other.
  [[nodiscard]] bool execute(const Instruction& instruction);

 private:
  /// If the real CPU has AVX-512, calls `visit` for each piece of a register that this adds, with the bit of its part
  /// of the signal's frame, its place there, and its bytes here.
  template <class Visit>
  void for_each_avx512_piece(const Visit& visit);

  [[nodiscard]] std::span<std::uint8_t> bytes_of(ZydisRegister name);
  [[nodiscard]] std::uint8_t* address_of(const Instruction& instruction, const ZydisDecodedOperand& operand);
  void read(const Instruction& instruction, const ZydisDecodedOperand& operand, Value& value);
  void write(const Instruction& instruction, Value result);
  [[nodiscard]] std::uint64_t mask_of(const Instruction& instruction) const;

  ucontext_t* context_ = nullptr;
  std::array<Value, 32> vectors_;
  std::array<std::uint64_t, 8> masks_{};
};

}  // namespace tilery::emulator

#include "tests/emulator/machine.hpp"

#include <cpuid.h>
#include <xmmintrin.h>

#include <algorithm>

namespace tilery::emulator {
namespace {

using Quad = std::array<std::uint8_t, 16>;

/// What XSAVE has written in a signal's frame.
struct SavedVectors {
  std::array<std::uint8_t, 160> control;
  std::array<Quad, 16> low;
  std::array<std::uint8_t, 56> reserved;
  std::uint64_t possible;  ///< The parts that the frame has room for.
  std::array<std::uint8_t, 32> more_reserved;
  std::uint64_t present;  ///< Parts whose bit is clear are zero, whatever their bytes say.
  std::array<std::uint8_t, 56> header;
  std::array<Quad, 16> high;

  static constexpr std::uint64_t has_low = 2, has_high = 4;
};

SavedVectors& saved_vectors(const ucontext_t& context) {
  return *reinterpret_cast<SavedVectors*>(context.uc_mcontext.fpregs);
}

/// Where XSAVE puts one of its numbered parts.
std::size_t offset_of(int part) {
  unsigned size = 0, offset = 0, unused = 0;
  __cpuid_count(0xd, part, size, offset, unused, unused);
  return offset;
}

bool is_masked(const Instruction& instruction) { return instruction.decoded.avx.mask.reg > ZYDIS_REGISTER_K0; }

/// Whether memory that its mask leaves out stays untouched.
bool suppresses_faults(const Instruction& instruction) {
  switch (instruction.decoded.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1:
    case ZYDIS_EXCEPTION_CLASS_E2:
    case ZYDIS_EXCEPTION_CLASS_E4:
    case ZYDIS_EXCEPTION_CLASS_E5:
    case ZYDIS_EXCEPTION_CLASS_E11: return true;
    default: return false;
  }
}

bool needs_alignment(const Instruction& instruction) {
  const ZydisExceptionClass kind = instruction.decoded.meta.exception_class;
  return kind == ZYDIS_EXCEPTION_CLASS_AVX1 || kind == ZYDIS_EXCEPTION_CLASS_E1 || kind == ZYDIS_EXCEPTION_CLASS_E1NF;
}

/// The lanes that a mask has bits for.
int lanes_of(const Instruction& instruction) {
  return instruction.operands[is_mask(instruction.operands[0]) ? 1 : 0].element_count;
}

void copy_lanes(std::uint8_t* target, const std::uint8_t* source, std::size_t bytes, int lanes, std::uint64_t mask) {
  const std::size_t size = bytes / lanes;
  for (int lane = 0; lane < lanes; ++lane) {
    if ((mask >> lane & 1) != 0) std::memcpy(target + lane * size, source + lane * size, size);
  }
}

}  // namespace

template <class Visit>
void Machine::for_each_avx512_piece(const Visit& visit) {
  constexpr std::uint64_t has_masks = 1 << 5, has_upper_halves = 1 << 6, has_last_16 = 1 << 7;
  if ((saved_vectors(*context_).possible & has_masks) == 0) return;
  static const std::size_t masks = offset_of(5), upper_halves = offset_of(6), last_16 = offset_of(7);
  auto* const frame = reinterpret_cast<std::uint8_t*>(context_->uc_mcontext.fpregs);
  visit(has_masks, frame + masks, std::span(reinterpret_cast<std::uint8_t*>(masks_.data()), sizeof(masks_)));
  for (std::size_t index = 0; index < 16; ++index) {
    visit(has_upper_halves, frame + upper_halves + 32 * index, std::span(vectors_[index].bytes).last(32));
    visit(has_last_16, frame + last_16 + 64 * index, vectors_[16 + index].bytes);
  }
}

void Machine::load(ucontext_t& context) {
  context_ = &context;
  const SavedVectors& saved = saved_vectors(context);
  for (int index = 0; index < 16; ++index) {
    Value now;
    if ((saved.present & SavedVectors::has_low) != 0) now.set(0, saved.low[index]);
    if ((saved.present & SavedVectors::has_high) != 0) now.set(1, saved.high[index]);
    // An AVX instruction that the CPU ran itself clears the upper half. Only a change of the lower one gives it away.
    if (std::memcmp(&now, &vectors_[index], 32) != 0) vectors_[index] = now;
  }
  for_each_avx512_piece([&](std::uint64_t part, const std::uint8_t* in_frame, std::span<std::uint8_t> piece) {
    std::ranges::fill(piece, 0);
    if ((saved.present & part) != 0) std::copy_n(in_frame, piece.size(), piece.begin());
  });
  _mm_setcsr(context.uc_mcontext.fpregs->mxcsr);
}

void Machine::save() {
  SavedVectors& saved = saved_vectors(*context_);
  for (int index = 0; index < 16; ++index) {
    saved.low[index] = vectors_[index].get<Quad>(0);
    saved.high[index] = vectors_[index].get<Quad>(1);
  }
  saved.present |= SavedVectors::has_low | SavedVectors::has_high;
  for_each_avx512_piece([&](std::uint64_t part, std::uint8_t* in_frame, std::span<std::uint8_t> piece) {
    std::ranges::copy(piece, in_frame);
    saved.present |= part;
  });
  context_->uc_mcontext.fpregs->mxcsr = _mm_getcsr();
}

bool Machine::execute(const Instruction& instruction) {
  Inputs in{
      .operands = {}, .immediate = instruction.immediate, .vector_bytes = instruction.decoded.avx.vector_length / 8};
  for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
    const ZydisDecodedOperand& operand = instruction.operands[index];
    const bool is_memory = operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (is_memory && needs_alignment(instruction) &&
        reinterpret_cast<std::uintptr_t>(address_of(instruction, operand)) % (operand.size / 8) != 0) {
      return false;
    }
    if (index > 0 || !is_memory) read(instruction, operand, in.operands[index]);
  }
  write(instruction, instruction.rule(in));
  return true;
}

std::span<std::uint8_t> Machine::bytes_of(ZydisRegister name) {
  constexpr std::array general = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                  REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31)
    return vectors_[(name - ZYDIS_REGISTER_XMM0) % 32].bytes;
  if (name >= ZYDIS_REGISTER_K0) return {reinterpret_cast<std::uint8_t*>(&masks_.at(name - ZYDIS_REGISTER_K0)), 8};
  const int index = general.at((name - ZYDIS_REGISTER_EAX) % 16);
  return {reinterpret_cast<std::uint8_t*>(&context_->uc_mcontext.gregs[index]), 8};
}

std::uint8_t* Machine::address_of(const Instruction& instruction, const ZydisDecodedOperand& operand) {
  const auto value_of = [&](ZydisRegister name) -> greg_t {
    if (name == ZYDIS_REGISTER_NONE) return 0;
    if (name == ZYDIS_REGISTER_RIP) return context_->uc_mcontext.gregs[REG_RIP] + instruction.decoded.length;
    return *reinterpret_cast<greg_t*>(bytes_of(name).data());
  };
  return reinterpret_cast<std::uint8_t*>(value_of(operand.mem.base) + value_of(operand.mem.index) * operand.mem.scale +
                                         operand.mem.disp.value);
}

std::uint64_t Machine::mask_of(const Instruction& instruction) const {
  return is_masked(instruction) ? masks_[instruction.decoded.avx.mask.reg - ZYDIS_REGISTER_K0] : ~std::uint64_t{0};
}

void Machine::read(const Instruction& instruction, const ZydisDecodedOperand& operand, Value& value) {
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    std::ranges::copy(bytes_of(operand.reg.value), value.bytes.begin());
    return;
  }
  const std::uint8_t* memory = address_of(instruction, operand);
  const std::size_t size = operand.size / 8;
  if (is_repeated(instruction, operand) && !instruction.decoded.avx.broadcast.is_static) {
    for (std::size_t at = 0; at < value.bytes.size(); at += size) std::memcpy(&value.bytes[at], memory, size);
  } else if (is_masked(instruction) && suppresses_faults(instruction)) {
    copy_lanes(value.bytes.data(), memory, size, lanes_of(instruction), mask_of(instruction));
  } else {
    std::memcpy(value.bytes.data(), memory, size);
  }
}

void Machine::write(const Instruction& instruction, Value result) {
  const ZydisDecodedOperand& target = instruction.operands[0];
  const int lanes = is_masked(instruction) ? lanes_of(instruction) : 1;
  if (target.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    return copy_lanes(address_of(instruction, target), result.bytes.data(), target.size / 8, lanes,
                      mask_of(instruction));
  }
  if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_KORTESTW) {
    constexpr greg_t arithmetic_flags = 0x8d5, zero = 0x40, carry = 1;
    const auto bits = result.get<std::uint16_t>(0);
    greg_t& flags = context_->uc_mcontext.gregs[REG_EFL];
    flags = (flags & ~arithmetic_flags) | (bits == 0 ? zero : 0) | (bits == 0xffff ? carry : 0);
    return;
  }
  const std::span<std::uint8_t> place = bytes_of(target.reg.value);
  if (is_mask(target) && instruction.decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
    const int size = instruction.operands[1].element_size / 8;
    std::uint64_t bits = 0;
    for (int lane = 0; lane < lanes_of(instruction); ++lane)
      bits |= std::uint64_t{result.bytes[lane * size] & 1U} << lane;
    result.set(0, bits & mask_of(instruction));
  } else if (place.size() == result.bytes.size()) {
    Value merged;
    const std::size_t size = target.size / 8;
    if (instruction.decoded.avx.mask.mode == ZYDIS_MASK_MODE_MERGING)
      std::memcpy(merged.bytes.data(), place.data(), size);
    copy_lanes(merged.bytes.data(), result.bytes.data(), size, lanes, mask_of(instruction));
    result = merged;
  }
  std::copy_n(result.bytes.begin(), place.size(), place.begin());
}

}  // namespace tilery::emulator

#pragma once

#include <xbyak/xbyak.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jit/backends/x86/code_memory.hpp"

namespace tilery::detail::lanes {

/// A ymm or a zmm register.
using Vector = Xbyak::Ymm;

/// xbyak, with the vector width, the constants and the stack frame of one generated function.
class VectorAssembler : public Xbyak::CodeGenerator {
 public:
  explicit VectorAssembler(bool avx512);

  const bool avx512;
  const int lanes = avx512 ? 16 : 8;
  const int vector_bytes = 4 * lanes;
  const int vector_count = avx512 ? 32 : 16;

  // The function's parameters come first. It advances the cursors, and counts up to the outer count in `outer`.
  const Xbyak::Reg64 cursors = rdi, outer = rsi, inner_count = rdx;
  const Xbyak::Reg64 position = rcx, constants = r10;
  const Xbyak::Reg64 scratch = rax, lane_address = r11, lane_index = rbp;
  const Xbyak::Opmask tail_lanes = k1, condition = k2, nan_lanes = k3;

  [[nodiscard]] Vector vector(int index) const { return avx512 ? Vector(Xbyak::Zmm(index)) : Vector(index); }

  /// The part of a register that holds 16 bits for each lane.
  [[nodiscard]] Xbyak::Xmm half(const Vector& whole) const {
    return avx512 ? Xbyak::Xmm(Xbyak::Ymm(whole.getIdx())) : Xbyak::Xmm(whole.getIdx());
  }
  [[nodiscard]] static Xbyak::Xmm quad(const Vector& whole) { return Xbyak::Xmm(whole.getIdx()); }

  /// Where a vector lies that has `bits` in each lane.
  [[nodiscard]] Xbyak::RegExp constant(std::uint32_t bits);

  /// Likewise for `first + lane * step`.
  [[nodiscard]] Xbyak::RegExp lane_numbers(int first = 0, int step = 1);

  /// Likewise for any words, one for each lane.
  [[nodiscard]] Xbyak::RegExp table(const std::vector<std::uint32_t>& words);

  /// New, aligned room on the stack.
  [[nodiscard]] Xbyak::RegExp frame_vectors(int count = 1);

  void broadcast(const Vector& result, const Xbyak::Reg64& word);

  /// Packs words that lie in [0, 2^16) into `half(result)`, which must be another register.
  void pack_halves(const Vector& result, const Vector& words);

  /// The start and the end of the function. It returns what is in rax.
  void enter(const std::vector<Xbyak::Reg64>& callee_saved);
  [[nodiscard]] ExecutableCode leave(std::string name);

 private:
  Xbyak::Label pool_label_;
  std::vector<std::uint32_t> pool_;
  std::map<std::vector<std::uint32_t>, std::size_t> pool_offsets_;
  std::vector<Xbyak::Reg64> pushed_;
  std::size_t frame_bytes_ = 64;  // It starts with the caller's stack pointer.
  std::size_t frame_size_field_ = 0;
};

}  // namespace tilery::detail::lanes

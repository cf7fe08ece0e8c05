#pragma once

#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Emits the vector code of one register block of a micro-kernel. The loops around it move the pointers.
class BlockEmitter : public Xbyak::CodeGenerator {
 public:
  BlockEmitter(const MicroKernels::Traits& traits, const MicroShape& shape, std::span<std::uint8_t> buffer);

 protected:
  /// Addresses up to six rows.
  struct RowRegisters {
    Xbyak::Reg64 upper, lower, stride;

    [[nodiscard]] Xbyak::RegExp operator[](int row) const {
      const Xbyak::Reg64& base = row < 3 ? upper : lower;
      return row % 3 == 0 ? Xbyak::RegExp(base) : base + stride * (row % 3);
    }
  };

  [[nodiscard]] int vector_bytes() const { return traits_.lanes * static_cast<int>(word_bytes); }
  [[nodiscard]] int panels() const { return static_cast<int>(pieces(shape_.vectors, traits_.panel_vectors)); }
  [[nodiscard]] Xbyak::Address field(std::size_t offset) const { return qword[call_ + offset]; }

  /// Sets `rows.lower` from the other two.
  void spread(const RowRegisters& rows);
  void advance(const RowRegisters& rows, int bytes);

  void load_constants();
  void clear_sums();

  /// Reads `a` that many words on. A kernel that keeps writes that many steps on.
  void add_step(int step);

  /// If the last vector of a row is at most half full, one multiply-add can serve it for two rows. After such steps,
  /// `separate_pairs` puts the sums in their usual places. They have the same bits either way.
  [[nodiscard]] bool can_pair_rows() const;
  void add_paired_step(int step);
  void separate_pairs();

  /// The first step of a block, which stores each sum of the block before just as it needs the register.
  void turn_over();

  // These overwrite the registers of `addend_`.
  void point_at_addend(const Xbyak::Address& distance_from_out);
  void multiply_by_scales(const Xbyak::Reg64& scales);
  void multiply_by_alpha();
  void add_addend();
  void store_sums();

  const MicroKernels::Traits& traits_;
  const MicroShape& shape_;

  const Xbyak::Reg64 call_ = rdi;
  const Xbyak::Reg64 count_ = rax;  ///< The steps to go, and a temporary outside their loop.
  const RowRegisters a_ = {rsi, rcx, rdx};
  const RowRegisters out_ = {r12, r13, r15};
  const Xbyak::Reg64 b_ = r8, step_stride_ = r9, panel_stride_ = r10;
  const Xbyak::Reg64 kept_ = panel_stride_;  ///< A kernel that keeps has one panel.
  const Xbyak::Reg64 far_b_ = a_.lower;      ///< The third panel. A kernel with so many has one row.
  const Xbyak::Reg64 block_ = r11;
  const Xbyak::Reg64 offsets_ = r14;
  const Xbyak::Reg64 a_ahead_ = offsets_;  ///< In a kernel without offsets.
  const Xbyak::Reg64 cursor_ = rbx, cursor_stride_ = rbp;
  const Xbyak::Reg64 ahead_ = rbx, next_panel_ahead_ = rbp;  ///< In a kernel without a cursor.
  const RowRegisters addend_ = {rbx, rbp, rax};              ///< Between the steps of two blocks.
  const std::array<Xbyak::Reg64, 6> callee_saved_ = {rbx, rbp, r12, r13, r14, r15};

 private:
  [[nodiscard]] bool avx512() const { return traits_.lanes == 16; }
  [[nodiscard]] bool is_masked() const { return shape_.store == Store::masked; }
  [[nodiscard]] bool is_masked(int column) const { return is_masked() && column == shape_.vectors - 1; }
  [[nodiscard]] bool masks_b() const { return traits_.masks_floats && shape_.widen == Widen::none; }
  [[nodiscard]] bool adds_by_multiplying() const;

  // The vector registers, in order: the sums, the operands that a step holds, the one that it streams, and a spare.
  [[nodiscard]] Xbyak::Xmm vector(int index) const;
  [[nodiscard]] Xbyak::Xmm sum(int row, int column) const { return vector(row * shape_.vectors + column); }
  [[nodiscard]] Xbyak::Xmm held(int index) const { return vector(shape_.rows * shape_.vectors + index); }
  [[nodiscard]] Xbyak::Xmm streamed() const { return held(std::min(shape_.rows, shape_.vectors)); }
  [[nodiscard]] Xbyak::Xmm spare() const { return vector(streamed().getIdx() + 1); }

  template <class Action>
  void for_each_sum(const Action& action) {
    for (int row = 0; row < shape_.rows; ++row) {
      for (int column = 0; column < shape_.vectors; ++column) action(row, column);
    }
  }

  void clear_sum(int row, int column);
  void add_addend(int row, int column);
  void store_sum(int row, int column);
  template <class Action>
  void add_step_after(int step, const Action& prepare_sum);
  void load_avx2_mask(const Xbyak::Xmm& target);
  void load_masked(const Xbyak::Xmm& target, const Xbyak::Address& source, const Xbyak::Xmm& avx2_mask);
  void load_b(const Xbyak::Xmm& target, int column, int step);
  void widen(const Xbyak::Xmm& target, const Xbyak::Address& source);
  void multiply_add(const Xbyak::Xmm& sums, const Xbyak::Xmm& a, const Xbyak::Xmm& b);
  void store_last_lanes_in_pieces();
};

}  // namespace tilery::detail

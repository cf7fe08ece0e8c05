#include "jit/x86/matmul_emitter.hpp"

#include <xbyak/xbyak.h>

#include <bit>
#include <cstddef>

namespace tilery::detail {
namespace {

using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;

constexpr int unrolled_steps = 4;

/// Any 8 in a row are an AVX2 mask.
constexpr std::array<std::int32_t, 16> lane_masks = {-1, -1, -1, -1, -1, -1, -1, -1};

class MicroEmitter : Xbyak::CodeGenerator {
 public:
  MicroEmitter(const MicroKernels::Traits& traits, const MicroShape& shape, std::span<std::uint8_t> buffer)
      : CodeGenerator(buffer.size(), buffer.data()), traits_(traits), shape_(shape) {
    setDefaultJmpNEAR(true);
  }

  /// Returns the size of the code.
  std::size_t emit() {
    for (const Reg64& saved : callee_saved_) push(saved);
    load_invariants();
    Label next_strip, next_block;
    xor_(strip_, strip_);
    L(next_strip);
    xor_(block_, block_);
    L(next_block);
    start_block();
    add_all_steps();
    finish_block();
    repeat(block_, offsetof(MicroCall, blocks), next_block);
    repeat(strip_, offsetof(MicroCall, strips), next_strip);
    for (auto saved = callee_saved_.rbegin(); saved != callee_saved_.rend(); ++saved) pop(*saved);
    vzeroupper();
    ret();
    return getSize();
  }

 private:
  [[nodiscard]] bool avx512() const { return traits_.lanes == 16; }
  [[nodiscard]] int vector_bytes() const { return traits_.lanes * static_cast<int>(word_bytes); }
  [[nodiscard]] int panels() const { return static_cast<int>(pieces(shape_.vectors, traits_.panel_vectors)); }
  [[nodiscard]] Xbyak::Address field(std::size_t offset) const { return qword[call_ + offset]; }

  // The vector registers, in order: the sums, the operands that a step holds, the one that it streams, and a spare.
  [[nodiscard]] Xmm vector(int index) const { return avx512() ? Xmm(Xbyak::Zmm(index)) : Xmm(Xbyak::Ymm(index)); }
  [[nodiscard]] bool holds_rows() const { return shape_.rows < shape_.vectors; }
  [[nodiscard]] Xmm sum(int row, int column) const { return vector(row * shape_.vectors + column); }
  [[nodiscard]] Xmm held(int index) const { return vector(shape_.rows * shape_.vectors + index); }
  [[nodiscard]] Xmm streamed() const { return held(std::min(shape_.rows, shape_.vectors)); }
  [[nodiscard]] Xmm spare() const { return vector(streamed().getIdx() + 1); }

  template <class Action>
  void for_each_sum(const Action& action) {
    for (int row = 0; row < shape_.rows; ++row) {
      for (int column = 0; column < shape_.vectors; ++column) action(row, column);
    }
  }

  /// Rows of `a`, the addend or the result, through the registers that `point_at_rows` set.
  [[nodiscard]] RegExp row_address(int row) const {
    const Reg64& base = row < 3 ? upper_rows_ : lower_rows_;
    return row % 3 == 0 ? RegExp(base) : base + row_stride_ * (row % 3);
  }

  void repeat(const Reg64& index, std::size_t count, const Label& start) {
    inc(index);
    cmp(index, field(count));
    jb(start);
  }

  /// target = index * factor * stride
  void scale_index(const Reg64& target, const Reg64& index, int factor, std::size_t stride) {
    imul(target, index, factor);
    imul(target, field(stride));
  }

  void point_at_rows(std::size_t data, std::size_t stride, bool at_block) {
    mov(row_stride_, field(stride));
    scale_index(upper_rows_, strip_, shape_.rows, stride);
    add(upper_rows_, field(data));
    if (at_block) add(upper_rows_, column_bytes_);
    if (shape_.rows <= 3) return;
    lea(lower_rows_, ptr[upper_rows_ + row_stride_ * 2]);
    add(lower_rows_, row_stride_);
  }

  void load_invariants() {
    mov(step_stride_, field(offsetof(MicroCall, step_stride)));
    if (panels() > 1) mov(panel_stride_, field(offsetof(MicroCall, panel_stride)));
    if (shape_.keeps) mov(kept_, field(offsetof(MicroCall, kept)));
    if (shape_.prefetch == Prefetch::cursor) return mov(cursor_stride_, field(offsetof(MicroCall, cursor_stride)));
    mov(ahead_, field(offsetof(MicroCall, ahead)));
    if (panels() > 1) lea(next_panel_ahead_, ptr[ahead_ + panel_stride_]);
  }

  void start_block() {
    imul(column_bytes_, block_, shape_.vectors * vector_bytes());
    prefetch_result();
    point_at_rows(offsetof(MicroCall, a), offsetof(MicroCall, a_stride), false);
    scale_index(b_, block_, panels(), offsetof(MicroCall, panel_stride));
    add(b_, field(offsetof(MicroCall, b)));
    if (shape_.prefetch == Prefetch::cursor) {
      scale_index(cursor_, block_, panels(), offsetof(MicroCall, cursor_panel_stride));
      scale_index(count_, strip_, 1, offsetof(MicroCall, cursor_strip_stride));
      add(cursor_, field(offsetof(MicroCall, cursor)));
      add(cursor_, count_);
    }
    if (panels() > 2) lea(far_b_, ptr[b_ + panel_stride_ * 2]);
    if (shape_.adds_offsets) {
      mov(offsets_, field(offsetof(MicroCall, offsets)));
      add(offsets_, column_bytes_);
    }
    if (shape_.widen == Widen::flip_signs) {
      mov(count_.cvt32(), 0x80808080);
      vmovd(Xmm(spare().getIdx()), count_.cvt32());
      vpbroadcastd(spare(), Xmm(spare().getIdx()));
    }
    for_each_sum([&](int row, int column) {
      const Xmm target = sum(row, column);
      if (has_quads(traits_.multiply)) {
        vbroadcastss(target, dword[row_address(row) - word_bytes]);
      } else {
        vxorps(target, target, target);
      }
    });
  }

  void prefetch_result() {
    point_at_rows(offsetof(MicroCall, out), offsetof(MicroCall, out_stride), true);
    const int bytes = shape_.vectors * vector_bytes();
    for (int row = 0; row < shape_.rows; ++row) {
      // The end of each line's worth: where rows are not aligned, the block before has fetched their first line.
      for (int end = bytes; end > 0; end -= cache_line) prefetcht0(ptr[row_address(row) + (end - 1)]);
    }
  }

  void add_all_steps() {
    Label unrolled, rest, single, done;
    mov(count_, field(offsetof(MicroCall, steps)));
    sub(count_, unrolled_steps);
    jl(rest);
    align(16);
    L(unrolled);
    add_steps(unrolled_steps);
    sub(count_, unrolled_steps);
    jge(unrolled);
    L(rest);
    add(count_, unrolled_steps);
    jz(done);
    L(single);
    add_steps(1);
    dec(count_);
    jnz(single);
    L(done);
  }

  void add_steps(int steps) {
    const int panel_bytes = traits_.panel_vectors * vector_bytes();
    for (int step = 0; step < steps; ++step) {
      add_step(step, step * panel_bytes);
      prefetch(step);
      add(b_, step_stride_);
      if (panels() > 2) add(far_b_, step_stride_);
    }
    add(upper_rows_, steps * word_bytes);
    if (shape_.rows > 3) add(lower_rows_, steps * word_bytes);
    if (shape_.keeps) add(kept_, steps * panel_bytes);
  }

  void prefetch(int step) {
    const int stored_vector = traits_.lanes * stored_bytes(shape_.widen);
    const int stored_panel = traits_.panel_vectors * stored_vector;
    if (shape_.prefetch == Prefetch::across_columns) {
      for (int line = 0; line < shape_.vectors * stored_vector; line += cache_line) prefetcht0(ptr[b_ + ahead_ + line]);
    } else if (shape_.prefetch == Prefetch::along_panels && step * stored_panel % cache_line == 0) {
      for (int panel = 0; panel < panels(); ++panel) {
        const RegExp start = (panel < 2 ? b_ : far_b_) + (panel % 2 == 0 ? ahead_ : next_panel_ahead_);
        for (int line = 0; line < stored_panel; line += cache_line) prefetcht0(ptr[start + line]);
      }
    } else if (shape_.prefetch == Prefetch::cursor && (step + 1) % traits_.steps_per_prefetch == 0) {
      prefetcht1(ptr[cursor_]);
      add(cursor_, cursor_stride_);
    }
  }

  // sums(row, column) += a[row] * b[column]. The shorter side waits in registers while the longer one passes by.
  void add_step(int step, int kept_offset) {
    const auto load_a = [&](const Xmm& target, int row) {
      vbroadcastss(target, dword[row_address(row) + step * word_bytes]);
    };
    if (holds_rows()) {
      for (int row = 0; row < shape_.rows; ++row) load_a(held(row), row);
      for (int column = 0; column < shape_.vectors; ++column) {
        load_b(streamed(), column, kept_offset);
        for (int row = 0; row < shape_.rows; ++row) multiply_add(sum(row, column), held(row), streamed());
      }
    } else {
      for (int column = 0; column < shape_.vectors; ++column) load_b(held(column), column, kept_offset);
      for (int row = 0; row < shape_.rows; ++row) {
        load_a(streamed(), row);
        for (int column = 0; column < shape_.vectors; ++column)
          multiply_add(sum(row, column), streamed(), held(column));
      }
    }
  }

  void load_b(const Xmm& target, int column, int kept_offset) {
    const int panel = column / traits_.panel_vectors;
    const Reg64& base = panel < 2 ? b_ : far_b_;
    const RegExp start = panel % 2 == 0 ? RegExp(base) : base + panel_stride_;
    widen(target, ptr[start + column % traits_.panel_vectors * traits_.lanes * stored_bytes(shape_.widen)]);
    if (shape_.adds_offsets) vaddps(target, target, ptr[offsets_ + column * vector_bytes()]);
    if (shape_.keeps) vmovups(ptr[kept_ + (kept_offset + column * vector_bytes())], target);
  }

  void widen(const Xmm& target, const Xbyak::Address& source) {
    switch (shape_.widen) {
      case Widen::none: return vmovups(target, source);
      case Widen::f16: return vcvtph2ps(target, source);
      case Widen::bf16: vpmovzxwd(target, source); return vpslld(target, target, 16);
      case Widen::i8: vpmovsxbd(target, source); return vcvtdq2ps(target, target);
      case Widen::u8: vpmovzxbd(target, source); return vcvtdq2ps(target, target);
      case Widen::i8_pairs: return vpmovsxbw(target, source);
      case Widen::u8_pairs: return vpmovzxbw(target, source);
      case Widen::flip_signs: return vxorps(target, spare(), source);
    }
  }

  void multiply_add(const Xmm& sums, const Xmm& a, const Xmm& b) {
    // By default, xbyak would pick EVEX even for ymm, which a CPU with only AVX-VNNI lacks.
    const auto encoding = avx512() ? Xbyak::EvexEncoding : Xbyak::VexEncoding;
    switch (traits_.multiply) {
      case Multiply::floats: return vfmadd231ps(sums, a, b);
      case Multiply::bf16_pairs: return vdpbf16ps(sums, a, b);
      case Multiply::i16_pairs: vpmaddwd(spare(), a, b); return vpaddd(sums, sums, spare());
      case Multiply::u8_quads: return vpdpbusd(sums, a, b, encoding);
      case Multiply::i8_quads: return vpdpbusd(sums, b, a, encoding);
    }
  }

  // From here on, the operands' registers are free: `held(0)` has the AVX2 mask, and `streamed()` is a temporary.
  void finish_block() {
    if (has_float_sums(traits_.multiply)) scale_sums();
    if (shape_.masked) load_mask();
    Label store;
    cmp(field(offsetof(MicroCall, addend)), 0);
    je(store);
    point_at_rows(offsetof(MicroCall, addend), offsetof(MicroCall, addend_stride), true);
    for_each_sum([&](int row, int column) { add_addend(row, column); });
    L(store);
    point_at_rows(offsetof(MicroCall, out), offsetof(MicroCall, out_stride), true);
    for_each_sum([&](int row, int column) { store_sum(row, column); });
  }

  void scale_sums() {
    Label alpha, done;
    mov(count_, field(offsetof(MicroCall, scales)));
    test(count_, count_);
    jz(alpha);
    for_each_sum([&](int row, int column) {
      vmulps(sum(row, column), sum(row, column), ptr[count_ + column_bytes_ + column * vector_bytes()]);
    });
    L(alpha);
    cmp(dword[call_ + offsetof(MicroCall, alpha)], std::bit_cast<std::uint32_t>(1.0F));
    je(done);
    vbroadcastss(streamed(), dword[call_ + offsetof(MicroCall, alpha)]);
    for_each_sum([&](int row, int column) { vmulps(sum(row, column), sum(row, column), streamed()); });
    L(done);
  }

  void load_mask() {
    mov(count_, field(offsetof(MicroCall, last_lanes)));
    if (avx512()) {
      mov(b_.cvt32(), 0xffff);
      bzhi(b_.cvt32(), b_.cvt32(), count_.cvt32());
      kmovw(k1, b_.cvt32());
    } else {
      neg(count_);
      mov(b_, reinterpret_cast<std::uintptr_t>(&lane_masks[8]));
      vmovups(held(0), ptr[b_ + count_ * 4]);
    }
  }

  [[nodiscard]] bool is_masked(int column) const { return shape_.masked && column == shape_.vectors - 1; }
  [[nodiscard]] Xbyak::Address place_of(int row, int column) const {
    return ptr[row_address(row) + column * vector_bytes()];
  }

  void add_addend(int row, int column) {
    const auto add_to_sum = [&](const Xbyak::Operand& addend) {
      const Xmm target = sum(row, column);
      has_float_sums(traits_.multiply) ? vaddps(target, target, addend) : vpaddd(target, target, addend);
    };
    if (!is_masked(column)) return add_to_sum(place_of(row, column));
    if (avx512()) {
      vmovups(streamed() | k1 | T_z, place_of(row, column));
    } else {
      vmaskmovps(streamed(), held(0), place_of(row, column));
    }
    add_to_sum(streamed());
  }

  void store_sum(int row, int column) {
    if (!is_masked(column)) return vmovups(place_of(row, column), sum(row, column));
    if (avx512()) return vmovups(place_of(row, column) | k1, sum(row, column));
    vmaskmovps(place_of(row, column), held(0), sum(row, column));
  }

  const MicroKernels::Traits& traits_;
  const MicroShape& shape_;

  const Reg64 call_ = rdi;
  const Reg64 count_ = rax;  ///< The steps to go, and a temporary outside their loop.
  const Reg64 upper_rows_ = rsi, lower_rows_ = rcx, row_stride_ = rdx;
  const Reg64 b_ = r8, step_stride_ = r9, panel_stride_ = r10;
  const Reg64 far_b_ = r11;  ///< The third panel. Only a kernel for one panel keeps, so the two can share.
  const Reg64 kept_ = r11;
  const Reg64 cursor_ = rbx, cursor_stride_ = rbp;
  const Reg64 ahead_ = rbx, next_panel_ahead_ = rbp;  ///< In a kernel without a cursor.
  const Reg64 strip_ = r15, block_ = r12, column_bytes_ = r13, offsets_ = r14;
  const std::array<Reg64, 6> callee_saved_ = {rbx, rbp, r12, r13, r14, r15};
};

}  // namespace

std::vector<std::uint8_t> emit_micro_kernel(const MicroKernels::Traits& traits, const MicroShape& shape) {
  std::vector<std::uint8_t> code(8192);
  code.resize(MicroEmitter(traits, shape, code).emit());
  return code;
}

}  // namespace tilery::detail

#include "jit/backends/x86/quantized_emitter.hpp"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <span>

namespace tilery::detail::quantized {
namespace {

constexpr std::uint32_t pairs_of_ones = 0x00010001, low_nibbles = 0x0f0f0f0f, sign_bits = 0x80808080;

/// The integer sums of a group stay in registers. The float sums are touched once for each group, and stay in memory.
class QuantizedEmitter : Xbyak::CodeGenerator {
 public:
  QuantizedEmitter(const KernelShape& shape, std::span<std::uint8_t> buffer)
      : CodeGenerator(buffer.size(), buffer.data()), shape_(shape) {
    setDefaultJmpNEAR(true);
    const bool unpacks = shape.is_packed && coding_.bits < 8;
    if (unpacks) constants_.push_back(low_nibbles);
    if (unpacks && has_high_bits(coding_.bits)) constants_.push_back(high_mask());
    if (shape.dot != Dot::vnni) constants_.push_back(pairs_of_ones);
    if (flips_signs()) constants_.push_back(sign_bits);
    if (shape.is_packed && moves_mins()) constants_.push_back(centre_as_float());
  }

  /// Gives the bytes of the instructions, which the constants follow.
  std::size_t emit() {
    Xbyak::Label data, next_block;
    lea(constants_at_, ptr[rip + data]);
    for (int i = 0; i < held_constants(); ++i) vmovups(held_constant(i), ptr[constants_at_ + i * vector_bytes_]);
    const int groups = shape_.is_packed ? coding_.groups() : 1;
    align(16);
    L(next_block);
    for (int group = 0; group < groups; ++group) {
      add_group(group);
      add(a_, shape_.rows * RowLayout::bytes(coding_.group));
    }
    add(b_, shape_.is_packed ? packed_.bytes() : expanded_.bytes());
    sub(groups_, groups);
    jg(next_block);
    vzeroupper();
    ret();

    const std::size_t instruction_bytes = getSize();
    while (getSize() % cache_line != 0) int3();
    L(data);
    for (const std::uint32_t word : constants_) {
      for (int lane = 0; lane < lanes_; ++lane) dd(word);
    }
    return instruction_bytes;
  }

  using CodeGenerator::getSize;

 private:
  /// A constant as the last operand of an instruction.
  struct Constant {
    Xbyak::Xmm held;
    Xbyak::Address stored;
    bool is_held;

    [[nodiscard]] const Xbyak::Operand& operand() const {
      return is_held ? static_cast<const Xbyak::Operand&>(held) : stored;
    }
  };

  [[nodiscard]] bool avx512() const { return shape_.vectors == X86Vectors::avx512; }
  [[nodiscard]] bool flips_signs() const { return shape_.dot == Dot::vnni && coding_.bits == 8; }
  [[nodiscard]] bool has_first_sums() const { return flips_signs() || centre_of(coding_) != 0; }
  [[nodiscard]] bool moves_mins() const { return centre_of(coding_) != coding_.zero; }
  [[nodiscard]] std::uint32_t high_mask() const { return ((1U << coding_.bits) - 16) * 0x01010101; }
  [[nodiscard]] std::uint32_t centre_as_float() const {
    return std::bit_cast<std::uint32_t>(static_cast<float>(centre_of(coding_)));
  }

  // The vector registers, in order. At the end of a group, the codes give way to scales and the magnitudes to mins.
  [[nodiscard]] Xbyak::Xmm vector(int index) const {
    return avx512() ? Xbyak::Xmm(Xbyak::Zmm(index)) : Xbyak::Xmm(Xbyak::Ymm(index));
  }
  [[nodiscard]] Xbyak::Xmm splat() const { return vector(0); }
  [[nodiscard]] Xbyak::Xmm spare() const { return vector(1); }
  [[nodiscard]] Xbyak::Xmm codes(int part) const { return vector(2 + part); }
  [[nodiscard]] Xbyak::Xmm scales(int part) const { return codes(part); }
  [[nodiscard]] Xbyak::Xmm magnitudes(int part) const { return vector(2 + parts_ + part); }
  [[nodiscard]] Xbyak::Xmm mins(int part) const { return magnitudes(part); }
  [[nodiscard]] Xbyak::Xmm sum(int row, int part) const { return vector(2 + (2 + row) * parts_ + part); }
  [[nodiscard]] int first_free() const { return 2 + (2 + shape_.rows) * parts_; }
  [[nodiscard]] Xbyak::Xmm held_constant(int i) const { return vector(first_free() + i); }
  [[nodiscard]] int held_constants() const {
    return std::min(static_cast<int>(constants_.size()), (avx512() ? 32 : 16) - first_free());
  }

  [[nodiscard]] Constant constant(std::uint32_t word) const {
    const auto i = static_cast<int>(std::ranges::find(constants_, word) - constants_.begin());
    return {held_constant(i), ptr[constants_at_ + i * vector_bytes_], i < held_constants()};
  }

  [[nodiscard]] Xbyak::RegExp of_row(int row, int offset) const {
    return a_ + row * RowLayout::bytes(coding_.group) + offset;
  }
  /// A vector of the columns, which take `bytes` each.
  [[nodiscard]] Xbyak::Address of_columns(int offset, int part, int bytes = word_bytes) const {
    return ptr[b_ + offset + part * lanes_ * bytes];
  }

  void add_group(int group) {
    for (int row = 0; row < shape_.rows; ++row) {
      for (int part = 0; part < parts_; ++part) {
        if (has_first_sums()) {
          vbroadcastss(sum(row, part), ptr[of_row(row, RowLayout::first_sum)]);
        } else if (shape_.dot == Dot::vnni) {
          vxorps(sum(row, part), sum(row, part), sum(row, part));
        }
      }
    }
    const int steps = coding_.group / step_values;
    for (int step = 0; step < steps; ++step) {
      if (shape_.is_packed) prefetch_for(group * steps + step);
      for (int part = 0; part < parts_; ++part) load_codes(part, group * steps + step);
      for (int row = 0; row < shape_.rows; ++row)
        add_step(row, of_row(row, RowLayout::codes + step * step_values), step == 0 && !has_first_sums());
    }
    for (int part = 0; part < parts_; ++part) load_scales_and_mins(part, group);
    for (int row = 0; row < shape_.rows; ++row) add_to_float_sums(row);
  }

  /// Spreads the lines of a block over its steps.
  void prefetch_for(int step) {
    const auto lines = static_cast<int>(pieces(packed_.bytes(), cache_line));
    const int steps = coding_.values / step_values;
    for (int line = step * lines / steps; line < (step + 1) * lines / steps; ++line)
      prefetcht0(ptr[b_ + prefetch_distance + line * cache_line]);
  }

  void load_codes(int part, int step) {
    if (shape_.is_packed) {
      unpack_codes(part, packed_.run(step / run_steps), step % run_steps);
    } else {
      vmovups(codes(part), of_columns(expanded_.step(step), part));
    }
    if (flips_signs()) vxorps(codes(part), codes(part), constant(sign_bits).operand());
    if (shape_.dot == Dot::signs) vpabsb(magnitudes(part), codes(part));
  }

  void unpack_codes(int part, int run, int step) {
    const BitField low = low_bits(coding_.bits, step), high = high_bits(coding_.bits, step);
    vmovups(codes(part), of_columns(run + low.offset, part));
    if (coding_.bits == 8) return;
    if (low.shift != 0) vpsrld(codes(part), codes(part), low.shift);
    vandps(codes(part), codes(part), constant(low_nibbles).operand());
    if (!has_high_bits(coding_.bits)) return;
    vmovups(spare(), of_columns(run + high.offset, part));
    if (high.shift < 4) vpslld(spare(), spare(), 4 - high.shift);
    if (high.shift > 4) vpsrld(spare(), spare(), high.shift - 4);
    vandps(spare(), spare(), constant(high_mask()).operand());
    vorps(codes(part), codes(part), spare());
  }

  void add_step(int row, const Xbyak::RegExp& word, bool starts_sums) {
    if (avx512()) return vpdpbusd(sum(row, 0), codes(0), ptr_b[word]);
    vbroadcastss(splat(), ptr[word]);
    for (int part = 0; part < parts_; ++part) {
      const Xbyak::Xmm sums = sum(row, part), product = starts_sums ? sums : spare();
      switch (shape_.dot) {
        case Dot::halves:
          vpmaddubsw(product, codes(part), splat());
          if (!starts_sums) vpaddw(sums, sums, product);
          break;
        case Dot::signs:
          vpsignb(product, splat(), codes(part));
          vpmaddubsw(product, magnitudes(part), product);
          vpmaddwd(product, product, constant(pairs_of_ones).operand());
          if (!starts_sums) vpaddd(sums, sums, product);
          break;
        case Dot::vnni: vpdpbusd(sums, codes(part), splat(), Xbyak::VexEncoding); break;
      }
    }
  }

  void load_scales_and_mins(int part, int group) {
    if (!shape_.is_packed) {
      vmovups(scales(part), of_columns(ExpandedLayout::scales, part));
      if (coding_.has_min) vmovups(mins(part), of_columns(ExpandedLayout::mins, part));
      return;
    }
    const auto load_with_factors = [&](const Xbyak::Xmm& target, int halves, int factors) {
      vcvtph2ps(target, of_columns(halves, part, 2));
      if (!coding_.has_factors()) return;
      vpmovsxbd(spare(), of_columns(factors, part, 1));
      vcvtdq2ps(spare(), spare());
      vmulps(target, target, spare());
    };
    load_with_factors(scales(part), PackedLayout::scales, packed_.scale_factors(group));
    if (coding_.has_min) load_with_factors(mins(part), PackedLayout::mins, packed_.min_factors(group));
    if (moves_mins()) vfmadd231ps(mins(part), scales(part), constant(centre_as_float()).operand());
  }

  void add_to_float_sums(int row) {
    if (row == 1) lea(row_of_sums_, ptr[sums_ + stride_]);
    if (row > 1) add(row_of_sums_, stride_);
    vbroadcastss(splat(), ptr[of_row(row, RowLayout::scale)]);
    if (coding_.has_min) vbroadcastss(spare(), ptr[of_row(row, RowLayout::scaled_sum)]);
    for (int part = 0; part < parts_; ++part) {
      const Xbyak::Xmm sums = sum(row, part);
      const Xbyak::Address place = ptr[(row == 0 ? sums_ : row_of_sums_) + part * vector_bytes_];
      if (shape_.dot == Dot::halves) vpmaddwd(sums, sums, constant(pairs_of_ones).operand());
      vcvtdq2ps(sums, sums);
      vmulps(sums, sums, scales(part));
      vfmadd213ps(sums, splat(), place);
      if (coding_.has_min) vfmadd231ps(sums, mins(part), spare());
      vmovups(place, sums);
    }
  }

  const KernelShape& shape_;
  const Coding& coding_ = shape_.coding;
  const PackedLayout packed_{coding_};
  const ExpandedLayout expanded_{coding_};
  const int lanes_ = avx512() ? 16 : 8, vector_bytes_ = 4 * lanes_;
  const int parts_ = panel_columns / lanes_;  ///< The vectors of a panel.
  std::vector<std::uint32_t> constants_;      ///< The most used first, since only some may get a register.

  const Xbyak::Reg64 a_ = rdi, b_ = rsi, groups_ = rdx, sums_ = rcx, stride_ = r8;
  const Xbyak::Reg64 row_of_sums_ = r9, constants_at_ = rax;
};

}  // namespace

EmittedKernel emit_kernel(const KernelShape& shape) {
  std::vector<std::uint8_t> bytes(65536);
  QuantizedEmitter emitter(shape, bytes);
  const std::size_t instruction_bytes = emitter.emit(), size = emitter.getSize();
  return {{bytes.data(), bytes.data() + size}, size - instruction_bytes};
}

}  // namespace tilery::detail::quantized

#include "jit/backends/x86/matmul_block.hpp"

#include "dsl/error.hpp"

namespace tilery::detail {

BlockEmitter::BlockEmitter(const MicroKernels::Traits& traits, const MicroShape& shape, std::span<std::uint8_t> buffer)
    : CodeGenerator(buffer.size(), buffer.data()), traits_(traits), shape_(shape) {
  setDefaultJmpNEAR(true);
}

Xbyak::Xmm BlockEmitter::vector(int index) const {
  if (avx512()) return Xbyak::Zmm(index);
  // xbyak would encode a higher one with EVEX, which would only fail on a CPU without AVX-512.
  if (index >= 16)
    throw Error("internal error: a matmul block of {} by {} needs too many registers", shape_.rows, shape_.vectors);
  return Xbyak::Ymm(index);
}

void BlockEmitter::spread(const RowRegisters& rows) {
  if (shape_.rows <= 3) return;
  lea(rows.lower, ptr[rows.upper + rows.stride * 2]);
  add(rows.lower, rows.stride);
}

void BlockEmitter::advance(const RowRegisters& rows, int bytes) {
  add(rows.upper, bytes);
  if (shape_.rows > 3) add(rows.lower, bytes);
}

// Amid multiply-adds, another one by 1 is faster than an addition on AMD's CPUs. It needs the spare register.
bool BlockEmitter::adds_by_multiplying() const {
  return shape_.store == Store::overlapped_adding && has_float_sums(traits_.multiply) && panels() == 1;
}

void BlockEmitter::load_constants() {
  if (adds_by_multiplying()) vbroadcastss(spare(), dword[call_ + offsetof(MicroCall, alpha)]);
  if (shape_.widen == Widen::flip_signs) {
    const Xbyak::Xmm low(spare().getIdx());
    mov(count_.cvt32(), 0x80808080);
    vmovd(low, count_.cvt32());
    vpbroadcastd(spare(), low);
  }
  if (is_masked() && avx512()) {
    mov(count_, field(offsetof(MicroCall, last_lanes)));
    mov(cursor_.cvt32(), 0xffff);
    bzhi(count_.cvt32(), cursor_.cvt32(), count_.cvt32());
    kmovw(k1, count_.cvt32());
  } else if (is_masked() && masks_b()) {
    load_avx2_mask(spare());
  }
}

void BlockEmitter::load_avx2_mask(const Xbyak::Xmm& target) {
  static constexpr std::array<std::int32_t, 16> masks = {-1, -1, -1, -1, -1, -1, -1, -1};  // Any 8 in a row are one.
  mov(count_, reinterpret_cast<std::uintptr_t>(&masks[8]));
  imul(cursor_stride_, field(offsetof(MicroCall, last_lanes)), -word_bytes);
  vmovups(target, ptr[count_ + cursor_stride_]);
}

void BlockEmitter::load_masked(const Xbyak::Xmm& target, const Xbyak::Address& source, const Xbyak::Xmm& avx2_mask) {
  if (avx512()) return vmovups(target | k1 | T_z, source);
  vmaskmovps(target, avx2_mask, source);
}

void BlockEmitter::clear_sum(int row, int column) {
  const Xbyak::Xmm target = sum(row, column);
  if (!has_quads(traits_.multiply)) return vxorps(target, target, target);
  vbroadcastss(target, dword[a_[row] - word_bytes]);
}

void BlockEmitter::clear_sums() {
  for_each_sum([&](int row, int column) { clear_sum(row, column); });
}

// sums(row, column) += a[row] * b[column]. The shorter side waits in registers while the longer one passes by.
template <class Action>
void BlockEmitter::add_step_after(int step, const Action& prepare_sum) {
  const auto load_a = [&](const Xbyak::Xmm& target, int row) {
    vbroadcastss(target, dword[a_[row] + step * word_bytes]);
  };
  const auto add_product = [&](int row, int column, const Xbyak::Xmm& a, const Xbyak::Xmm& b) {
    prepare_sum(row, column);
    multiply_add(sum(row, column), a, b);
  };
  if (shape_.rows < shape_.vectors) {
    for (int row = 0; row < shape_.rows; ++row) load_a(held(row), row);
    for (int column = 0; column < shape_.vectors; ++column) {
      load_b(streamed(), column, step);
      for (int row = 0; row < shape_.rows; ++row) add_product(row, column, held(row), streamed());
    }
    return;
  }
  for (int column = 0; column < shape_.vectors; ++column) load_b(held(column), column, step);
  for_each_sum([&](int row, int column) {
    if (column == 0) load_a(streamed(), row);
    add_product(row, column, streamed(), held(column));
  });
}

void BlockEmitter::add_step(int step) {
  add_step_after(step, [](int /*row*/, int /*column*/) {});
}

// Smaller blocks wait for the latency of their sums, and would gain nothing.
bool BlockEmitter::can_pair_rows() const {
  return is_masked() && !avx512() && traits_.multiply == Multiply::floats && shape_.vectors == 2 && shape_.rows >= 4;
}

// The last sum of an even row has that of the next row in its upper half, whose own register is then free.
void BlockEmitter::add_paired_step(int step) {
  const Xbyak::Ymm last_b(held(1).getIdx());
  load_b(held(0), 0, step);
  load_b(last_b, 1, step);
  vinsertf128(last_b, last_b, Xbyak::Xmm(last_b.getIdx()), 1);
  for (int row = 0; row < shape_.rows; row += 2) {
    vbroadcastss(streamed(), dword[a_[row] + step * word_bytes]);
    multiply_add(sum(row, 0), streamed(), held(0));
    if (row + 1 < shape_.rows) {
      const Xbyak::Xmm next_a = sum(row + 1, 1);
      vbroadcastss(next_a, dword[a_[row + 1] + step * word_bytes]);
      multiply_add(sum(row + 1, 0), next_a, held(0));
      vblendps(streamed(), streamed(), next_a, 0xf0);
    }
    multiply_add(sum(row, 1), streamed(), last_b);
  }
}

void BlockEmitter::separate_pairs() {
  for (int row = 1; row < shape_.rows; row += 2) {
    vextractf128(Xbyak::Xmm(sum(row, 1).getIdx()), Xbyak::Ymm(sum(row - 1, 1).getIdx()), 1);
  }
}

void BlockEmitter::turn_over() {
  add_step_after(0, [&](int row, int column) {
    if (shape_.store == Store::overlapped_adding) add_addend(row, column);
    store_sum(row, column);
    clear_sum(row, column);
  });
}

void BlockEmitter::load_b(const Xbyak::Xmm& target, int column, int step) {
  const int panel = column / traits_.panel_vectors;
  const Xbyak::Reg64& base = panel < 2 ? b_ : far_b_;
  const Xbyak::RegExp start = panel % 2 == 0 ? Xbyak::RegExp(base) : base + panel_stride_;
  const Xbyak::Address source =
      ptr[start + column % traits_.panel_vectors * traits_.lanes * stored_bytes(shape_.widen)];
  is_masked(column) && masks_b() ? load_masked(target, source, spare()) : widen(target, source);
  if (shape_.adds_offsets) vaddps(target, target, ptr[offsets_ + column * vector_bytes()]);
  if (shape_.keeps) vmovups(ptr[kept_ + (step * traits_.panel_vectors + column) * vector_bytes()], target);
}

void BlockEmitter::widen(const Xbyak::Xmm& target, const Xbyak::Address& source) {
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

void BlockEmitter::multiply_add(const Xbyak::Xmm& sums, const Xbyak::Xmm& a, const Xbyak::Xmm& b) {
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

void BlockEmitter::multiply_by_scales(const Xbyak::Reg64& scales) {
  for_each_sum(
      [&](int row, int column) { vmulps(sum(row, column), sum(row, column), ptr[scales + column * vector_bytes()]); });
}

void BlockEmitter::multiply_by_alpha() {
  vbroadcastss(streamed(), dword[call_ + offsetof(MicroCall, alpha)]);
  for_each_sum([&](int row, int column) { vmulps(sum(row, column), sum(row, column), streamed()); });
}

void BlockEmitter::point_at_addend(const Xbyak::Address& distance_from_out) {
  if (is_masked() && !avx512()) load_avx2_mask(held(0));
  mov(addend_.upper, distance_from_out);
  add(addend_.upper, out_.upper);
  mov(addend_.stride, field(offsetof(MicroCall, addend.row_stride)));
  spread(addend_);
}

void BlockEmitter::add_addend(int row, int column) {
  const auto add_to_sum = [&, target = sum(row, column)](const Xbyak::Operand& value) {
    if (adds_by_multiplying()) return vfmadd231ps(target, spare(), value);
    has_float_sums(traits_.multiply) ? vaddps(target, target, value) : vpaddd(target, target, value);
  };
  const Xbyak::Address place = ptr[addend_[row] + column * vector_bytes()];
  if (!is_masked(column)) return add_to_sum(place);
  load_masked(streamed(), place, held(0));
  add_to_sum(streamed());
}

void BlockEmitter::add_addend() {
  for_each_sum([&](int row, int column) { add_addend(row, column); });
}

void BlockEmitter::store_sum(int row, int column) {
  const Xbyak::Address place = ptr[out_[row] + column * vector_bytes()];
  if (!is_masked(column)) return vmovups(place, sum(row, column));
  if (avx512()) vmovups(place | k1, sum(row, column));
}

void BlockEmitter::store_sums() {
  for_each_sum([&](int row, int column) { store_sum(row, column); });
  if (is_masked() && !avx512()) store_last_lanes_in_pieces();
}

// AVX2's masked store is microcoded on AMD's CPUs, where it would take longer than a short sum.
void BlockEmitter::store_last_lanes_in_pieces() {
  const int column = shape_.vectors - 1;
  const RowRegisters rest = {addend_.upper, addend_.lower, out_.stride};
  lea(rest.upper, ptr[out_.upper + column * vector_bytes()]);
  spread(rest);
  for (const int lanes : {4, 2, 1}) {
    Xbyak::Label skip;
    test(byte[call_ + offsetof(MicroCall, last_lanes)], lanes);
    jz(skip);
    for (int row = 0; row < shape_.rows; ++row) {
      const Xbyak::Xmm low(sum(row, column).getIdx());
      if (lanes == 4) {
        vmovups(ptr[rest[row]], low);
        vextractf128(low, Xbyak::Ymm(low.getIdx()), 1);
      } else if (lanes == 2) {
        vmovlps(ptr[rest[row]], low);
        vunpckhpd(low, low, low);
      } else {
        vmovss(ptr[rest[row]], low);
      }
    }
    if (lanes > 1) advance(rest, lanes * static_cast<int>(word_bytes));
    L(skip);
  }
}

}  // namespace tilery::detail

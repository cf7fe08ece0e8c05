#include "jit/backends/x86/vector_primitives.hpp"

#include <utility>

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

/// Immediates of vcmpps.
enum Predicate : std::uint8_t { equal_to = 0, unordered = 3, not_equal_to = 4, less_than = 0x11, not_above = 0x12 };

/// Truth tables of vpternlogd.
enum TruthTable : std::uint8_t { always = 0xff, first_selects = 0xca };

}  // namespace

Vector PrimitiveEmitter::emit(const Node& node) {
  if (node.op == Op::select) return select(node);
  if (node.arity() == 3) return multiply_add(node);
  const Vector a = registers_.in_register(node.arguments[0]);
  if (node.arity() == 1) {
    const Vector result = registers_.temporary();
    unary(node, result, a);
    return result;
  }
  const AnyOperand b = registers_.anywhere(node.arguments[1]);
  const Vector result = registers_.temporary();
  binary(node.op, result, a, b);
  return result;
}

void PrimitiveEmitter::unary(const Node& node, const Vector& result, const Vector& a) {
  const auto immediate = static_cast<std::uint8_t>(node.immediate);
  switch (node.op) {
    case Op::sqrt: return code_.vsqrtps(result, a);
    case Op::round: return round(static_cast<Rounding>(immediate), result, a);
    case Op::to_i32: return code_.vcvttps2dq(result, a);
    case Op::from_i32: return code_.vcvtdq2ps(result, a);
    case Op::to_f16: code_.vcvtps2ph(code_.half(result), a, 0); return code_.vpmovzxwd(result, code_.half(result));
    case Op::from_f16: code_.pack_halves(result, a); return code_.vcvtph2ps(result, code_.half(result));
    case Op::to_bf16:
      if (immediate == 1) return round_to_bf16(result, a);
      return keeping_nan(result, a, a, [&] { round_to_bf16(result, a); });
    case Op::shift_left: return code_.vpslld(result, a, immediate);
    case Op::shift_right: return code_.vpsrld(result, a, immediate);
    case Op::shift_right_signed: return code_.vpsrad(result, a, immediate);
    default: throw Error("internal error: the primitive {} is not unary", static_cast<int>(node.op));
  }
}

void PrimitiveEmitter::binary(Op op, const Vector& result, const Vector& a, const Xbyak::Operand& b) {
  switch (op) {
    case Op::add_f32: return code_.vaddps(result, a, b);
    case Op::sub_f32: return code_.vsubps(result, a, b);
    case Op::mul_f32: return code_.vmulps(result, a, b);
    case Op::div_f32: return code_.vdivps(result, a, b);
    case Op::min_f32: return code_.vminps(result, a, b);
    case Op::max_f32: return code_.vmaxps(result, a, b);
    case Op::minimum_f32: return keeping_nan(result, a, b, [&] { code_.vminps(result, a, b); });
    case Op::maximum_f32: return keeping_nan(result, a, b, [&] { code_.vmaxps(result, a, b); });
    case Op::add_i32: return code_.vpaddd(result, a, b);
    case Op::sub_i32: return code_.vpsubd(result, a, b);
    case Op::mul_i32: return code_.vpmulld(result, a, b);
    case Op::mul_high: return multiply_high(result, a, b);
    case Op::min_i32: return code_.vpminsd(result, a, b);
    case Op::max_i32: return code_.vpmaxsd(result, a, b);
    case Op::add_u8: return code_.vpaddb(result, a, b);
    case Op::sub_u8: return code_.vpsubb(result, a, b);
    case Op::min_u8: return code_.vpminub(result, a, b);
    case Op::max_u8: return code_.vpmaxub(result, a, b);
    case Op::bit_and: return code_.vandps(result, a, b);
    case Op::bit_or: return code_.vorps(result, a, b);
    case Op::bit_xor: return code_.vxorps(result, a, b);
    case Op::shift_left: return code_.vpsllvd(result, a, b);
    case Op::shift_right: return code_.vpsrlvd(result, a, b);
    case Op::shift_right_signed: return code_.vpsravd(result, a, b);
    default: return compare(op, result, a, b);
  }
}

// vpmuludq takes the even lanes alone.
void PrimitiveEmitter::multiply_high(const Vector& result, const Vector& a, const Xbyak::Operand& b) {
  const Vector odd = registers_.temporary();
  code_.vmovshdup(odd, a);
  code_.vmovshdup(result, b);
  code_.vpmuludq(odd, odd, result);
  code_.vpmuludq(result, a, b);
  code_.vshufps(result, result, odd, 0b11'01'11'01);
  code_.vshufps(result, result, result, 0b11'01'10'00);
}

void PrimitiveEmitter::compare(Op op, const Vector& result, const Vector& a, const Xbyak::Operand& b) {
  const auto into = [&](const auto& target) {
    switch (op) {
      case Op::eq_f32: return code_.vcmpps(target, a, b, equal_to);
      case Op::ne_f32: return code_.vcmpps(target, a, b, not_equal_to);
      case Op::lt_f32: return code_.vcmpps(target, a, b, less_than);
      case Op::le_f32: return code_.vcmpps(target, a, b, not_above);
      case Op::eq_i32: return code_.vpcmpeqd(target, a, b);
      case Op::gt_i32: return code_.vpcmpgtd(target, a, b);
      default: throw Error("internal error: the primitive {} is not binary", static_cast<int>(op));
    }
  };
  if (!code_.avx512) return into(result);
  into(code_.condition);
  code_.vpmovm2d(result, code_.condition);
}

template <class Compute>
void PrimitiveEmitter::keeping_nan(const Vector& result, const Vector& a, const Xbyak::Operand& b,
                                   const Compute& compute) {
  if (code_.avx512) {
    code_.vcmpps(code_.nan_lanes, a, b, unordered);
    compute();
    code_.vpternlogd(result | code_.nan_lanes, result, result, always);
  } else {
    const Vector is_nan = registers_.temporary();
    code_.vcmpps(is_nan, a, b, unordered);
    compute();
    code_.vorps(result, result, is_nan);
  }
}

void PrimitiveEmitter::round(Rounding rounding, const Vector& result, const Vector& a) {
  constexpr std::array<std::uint8_t, 4> quiet_modes = {11, 8, 9, 10};  // In the order of `Rounding`.
  const std::uint8_t mode = quiet_modes[static_cast<std::size_t>(rounding)];
  if (code_.avx512) return code_.vrndscaleps(result, a, mode);
  code_.vroundps(result, a, mode);
}

// Adds half a unit, less one where a tie must go down. vcvtneps2bf16 would flush subnormals.
void PrimitiveEmitter::round_to_bf16(const Vector& result, const Vector& a) {
  if (code_.avx512) {
    code_.vptestmd(code_.condition, a, registers_.constant(0x10000));
    code_.vpaddd(result, a, registers_.constant(0x7fff));
    return code_.vpaddd(result | code_.condition, a, registers_.constant(0x8000));
  }
  code_.vandps(result, a, registers_.constant(0x1ffff));
  const AnyOperand half_unit = registers_.constant(0x8000);
  code_.vpcmpeqd(result, result, half_unit);
  code_.vpaddd(result, result, half_unit);
  code_.vpaddd(result, result, a);
}

// An FMA replaces one of its arguments, and takes at most one of the others from memory.
Vector PrimitiveEmitter::multiply_add(const Node& node) {
  const auto price = [&](int argument) {
    return (registers_.dies(argument) ? 0 : 2) +
           (registers_.is_in_register(argument) == registers_.dies(argument) ? 0 : 1);
  };
  auto [a, b, c, unused] = node.arguments;
  if (price(b) < price(a)) std::swap(a, b);
  const bool replaces_addend = price(c) < price(a);
  const Vector result = registers_.overwritable(replaces_addend ? c : a);
  int held = replaces_addend ? a : c;
  int other = b;
  const bool swaps = !registers_.is_in_register(held) && (registers_.is_in_register(other) || held > other);
  if (swaps) std::swap(held, other);
  const Vector x = registers_.in_register(held);
  const AnyOperand y = registers_.anywhere(other);
  if (replaces_addend) {
    if (node.op == Op::mul_add) code_.vfmadd231ps(result, x, y);
    if (node.op == Op::mul_sub) code_.vfmsub231ps(result, x, y);
    if (node.op == Op::neg_mul_add) code_.vfnmadd231ps(result, x, y);
  } else if (swaps) {
    if (node.op == Op::mul_add) code_.vfmadd213ps(result, x, y);
    if (node.op == Op::mul_sub) code_.vfmsub213ps(result, x, y);
    if (node.op == Op::neg_mul_add) code_.vfnmadd213ps(result, x, y);
  } else {
    if (node.op == Op::mul_add) code_.vfmadd132ps(result, x, y);
    if (node.op == Op::mul_sub) code_.vfmsub132ps(result, x, y);
    if (node.op == Op::neg_mul_add) code_.vfnmadd132ps(result, x, y);
  }
  return result;
}

Vector PrimitiveEmitter::select(const Node& node) {
  const auto [mask, if_set, if_clear, unused] = node.arguments;
  if (code_.avx512) {
    const Vector result = registers_.overwritable(mask);
    const Vector chosen = registers_.in_register(if_set);
    code_.vpternlogd(result, chosen, registers_.anywhere(if_clear), first_selects);
    return result;
  }
  const Vector condition = registers_.in_register(mask);
  const Vector otherwise = registers_.in_register(if_clear);
  const AnyOperand chosen = registers_.anywhere(if_set);
  const Vector result = registers_.temporary();
  code_.vblendvps(result, otherwise, chosen, condition);
  return result;
}

}  // namespace tilery::detail::lanes

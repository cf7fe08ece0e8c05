#include "jit/vector/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "dsl/error.hpp"
#include "jit/support/half.hpp"

namespace tilery::detail::lanes {
namespace {

std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }
std::uint32_t mask(bool condition) { return condition ? ~0U : 0; }

float round_by(Rounding rounding, float x) {
  switch (rounding) {
    case Rounding::trunc: return std::trunc(x);
    case Rounding::floor: return std::floor(x);
    case Rounding::ceil: return std::ceil(x);
    default: return std::nearbyint(x);
  }
}

template <class Function>
std::uint32_t each_byte(std::uint32_t a, std::uint32_t b, const Function& function) {
  std::uint32_t word = 0;
  for (const int shift : {0, 8, 16, 24}) word |= (function(a >> shift & 0xff, b >> shift & 0xff) & 0xff) << shift;
  return word;
}

}  // namespace

std::uint32_t evaluate(Op op, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  const auto x = std::bit_cast<float>(a);
  const auto y = std::bit_cast<float>(b);
  const auto z = std::bit_cast<float>(c);
  const auto i = static_cast<std::int32_t>(a);
  const auto j = static_cast<std::int32_t>(b);
  switch (op) {
    case Op::add_f32: return bits(x + y);
    case Op::sub_f32: return bits(x - y);
    case Op::mul_f32: return bits(x * y);
    case Op::div_f32: return bits(x / y);
    case Op::mul_add: return bits(std::fma(x, y, z));
    case Op::mul_sub: return bits(std::fma(x, y, -z));
    case Op::neg_mul_add: return bits(std::fma(-x, y, z));
    case Op::sqrt: return bits(std::sqrt(x));
    case Op::round: return bits(round_by(static_cast<Rounding>(b), x));
    case Op::min_f32: return x < y ? a : b;
    case Op::max_f32: return x > y ? a : b;
    case Op::minimum_f32: return x < y || std::isnan(x) ? a : b;
    case Op::maximum_f32: return x > y || std::isnan(x) ? a : b;
    case Op::eq_f32: return mask(x == y);
    case Op::ne_f32: return mask(x != y);
    case Op::lt_f32: return mask(x < y);
    case Op::le_f32: return mask(x <= y);
    case Op::to_i32: return std::abs(x) < 0x1p31F ? static_cast<std::int32_t>(x) : INT32_MIN;
    case Op::from_i32: return bits(static_cast<float>(i));
    case Op::to_f16: return float_to_f16(x);
    case Op::from_f16: return bits(f16_to_float(static_cast<std::uint16_t>(a)));
    case Op::to_bf16: return std::uint32_t{float_to_bf16(x)} << 16;
    case Op::add_i32: return a + b;
    case Op::sub_i32: return a - b;
    case Op::mul_i32: return a * b;
    case Op::mul_high: return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32);
    case Op::min_i32: return std::min(i, j);
    case Op::max_i32: return std::max(i, j);
    case Op::eq_i32: return mask(i == j);
    case Op::gt_i32: return mask(i > j);
    case Op::add_u8: return each_byte(a, b, std::plus{});
    case Op::sub_u8: return each_byte(a, b, std::minus{});
    case Op::min_u8: return each_byte(a, b, std::ranges::min);
    case Op::max_u8: return each_byte(a, b, std::ranges::max);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return b < 32 ? a << b : 0;
    case Op::shift_right: return b < 32 ? a >> b : 0;
    case Op::shift_right_signed: return i >> std::min(b, 31U);
    case Op::select: return a != 0 ? b : c;
    default: throw Error("internal error: the primitive {} has no value", static_cast<int>(op));
  }
}

}  // namespace tilery::detail::lanes

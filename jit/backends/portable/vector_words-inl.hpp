// The primitives of the vector IR on one Highway vector. Highway includes this once for each target.
#if defined(TILERY_VECTOR_WORDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TILERY_VECTOR_WORDS_INL
#undef TILERY_VECTOR_WORDS_INL
#else
#define TILERY_VECTOR_WORDS_INL
#endif

#include <hwy/highway.h>

#include "jit/backends/portable/vector_instructions.hpp"
#include "jit/vector/evaluate.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::CappedTag<std::uint32_t, 16>;
using IntTag = hn::RebindToSigned<WordTag>;
using FloatTag = hn::RebindToFloat<WordTag>;
using Vector = hn::Vec<WordTag>;

inline constexpr int vector_lanes = static_cast<int>(hn::MaxLanes(WordTag()));
inline constexpr int group_vectors = group_lanes / vector_lanes;

HWY_INLINE Vector splat(std::uint32_t bits) { return hn::Set(WordTag(), bits); }
HWY_INLINE Vector load(const std::uint32_t* words) { return hn::LoadU(WordTag(), words); }
HWY_INLINE void store(Vector value, std::uint32_t* words) { hn::StoreU(value, WordTag(), words); }

template <class Any>
HWY_INLINE auto as_words(Any value) {
  return hn::BitCast(WordTag(), value);
}
HWY_INLINE auto as_ints(Vector value) { return hn::BitCast(IntTag(), value); }
HWY_INLINE auto as_floats(Vector value) { return hn::BitCast(FloatTag(), value); }
HWY_INLINE Vector mask_words(hn::Mask<FloatTag> mask) { return as_words(hn::VecFromMask(FloatTag(), mask)); }
HWY_INLINE Vector mask_words(hn::Mask<IntTag> mask) { return as_words(hn::VecFromMask(IntTag(), mask)); }
HWY_INLINE Vector nan_mask(Vector a) { return mask_words(hn::IsNaN(as_floats(a))); }
HWY_INLINE Vector blend(Vector mask, Vector a, Vector b) { return hn::IfThenElse(hn::MaskFromVec(mask), a, b); }
HWY_INLINE Vector below(Vector a, std::uint32_t bound) { return mask_words(as_ints(a) < as_ints(splat(bound))); }

// Highway's Min and Max treat NaN as each CPU does.
HWY_INLINE Vector smaller_or_second(Vector a, Vector b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  return as_words(hn::Min(as_floats(a), as_floats(b)));
#else
  return blend(mask_words(as_floats(a) < as_floats(b)), a, b);
#endif
}

HWY_INLINE Vector larger_or_second(Vector a, Vector b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  return as_words(hn::Max(as_floats(a), as_floats(b)));
#else
  return blend(mask_words(as_floats(b) < as_floats(a)), a, b);
#endif
}

// Below AVX2, Highway's own f16 conversions lose infinity and NaN. These follow jit/support/half.hpp.
HWY_INLINE Vector f16_value(Vector bits) {
  const Vector magnitude = bits & splat(0x7fff);
  const Vector shifted = hn::ShiftLeft<13>(magnitude);
  const Vector subnormal = as_words(hn::ConvertTo(FloatTag(), as_ints(magnitude)) * hn::Set(FloatTag(), 0x1p-24F));
  const Vector finite = blend(below(magnitude, 0x0400), subnormal, shifted + splat(112U << 23));
  return blend(below(magnitude, 0x7c00), finite, shifted | splat(0x7f800000)) | hn::ShiftLeft<16>(bits ^ magnitude);
}

HWY_INLINE Vector f16_bits(Vector value) {
  const Vector magnitude = value & splat(0x7fffffff);
  const Vector odd = hn::ShiftRight<13>(magnitude) & splat(1);
  const Vector normal = hn::ShiftRight<13>(magnitude + splat(0xfff - (112U << 23)) + odd);
  const Vector subnormal = as_words(as_floats(magnitude) + hn::Set(FloatTag(), 0.5F)) - splat(0x3f000000);
  const Vector finite = blend(below(magnitude, 0x38800000), subnormal, normal);
  const Vector beyond = splat(0x7c00) | (nan_mask(value) & splat(0x200));
  return blend(below(magnitude, 0x477ff000), finite, beyond) | hn::ShiftRight<16>(value ^ magnitude);
}

HWY_INLINE Vector bf16_bits(Vector value) { return value + splat(0x7fff) + (hn::ShiftRight<16>(value) & splat(1)); }

HWY_INLINE Vector product_high(Vector a, Vector b) {
#if HWY_TARGET == HWY_SCALAR
  return splat(static_cast<std::uint32_t>(std::uint64_t{hn::GetLane(a)} * hn::GetLane(b) >> 32));
#else
  const auto upper = [](auto pairs) HWY_ATTR { return as_words(hn::ShiftRight<32>(pairs)); };
  const hn::Repartition<std::uint64_t, WordTag> pairs;
  const auto odd = hn::MulEven(upper(hn::BitCast(pairs, a)), upper(hn::BitCast(pairs, b)));
  return hn::OddEven(as_words(odd), upper(hn::MulEven(a, b)));
#endif
}

template <Op op>
HWY_INLINE Vector on_floats(Vector a, Vector b, Vector c) {
  [[maybe_unused]] const auto x = as_floats(a), y = as_floats(b), z = as_floats(c);
  if constexpr (op == Op::add_f32) return as_words(x + y);
  if constexpr (op == Op::sub_f32) return as_words(x - y);
  if constexpr (op == Op::mul_f32) return as_words(x * y);
  if constexpr (op == Op::div_f32) return as_words(x / y);
  if constexpr (op == Op::mul_add) return as_words(hn::MulAdd(x, y, z));
  if constexpr (op == Op::mul_sub) return as_words(hn::MulSub(x, y, z));
  if constexpr (op == Op::neg_mul_add) return as_words(hn::NegMulAdd(x, y, z));
  if constexpr (op == Op::sqrt) return as_words(hn::Sqrt(x));
  if constexpr (op == Op::min_f32) return smaller_or_second(a, b);
  if constexpr (op == Op::max_f32) return larger_or_second(a, b);
  if constexpr (op == Op::minimum_f32) return smaller_or_second(b, a) | nan_mask(b);
  if constexpr (op == Op::maximum_f32) return larger_or_second(b, a) | nan_mask(b);
  if constexpr (op == Op::eq_f32) return mask_words(x == y);
  if constexpr (op == Op::ne_f32) return hn::Not(mask_words(x == y));
  if constexpr (op == Op::lt_f32) return mask_words(x < y);
  if constexpr (op == Op::le_f32) return mask_words(x <= y);
  // On Highway's scalar targets, converting a NaN is undefined behaviour.
  if constexpr (op == Op::to_i32) return as_words(hn::ConvertTo(IntTag(), as_floats(hn::AndNot(nan_mask(a), a))));
  if constexpr (op == Op::from_i32) return as_words(hn::ConvertTo(FloatTag(), as_ints(a)));
  if constexpr (op == Op::to_f16) return f16_bits(a);
  if constexpr (op == Op::from_f16) return f16_value(a);
  if constexpr (op == Op::to_bf16) return bf16_bits(a) | nan_mask(a);
}

template <Op op>
HWY_INLINE Vector on_bytes(Vector a, Vector b) {
#if HWY_TARGET == HWY_SCALAR
  return splat(evaluate(op, hn::GetLane(a), hn::GetLane(b), 0));
#else
  const hn::Repartition<std::uint8_t, WordTag> bytes;
  const auto x = hn::BitCast(bytes, a), y = hn::BitCast(bytes, b);
  if constexpr (op == Op::add_u8) return as_words(x + y);
  if constexpr (op == Op::sub_u8) return as_words(x - y);
  if constexpr (op == Op::min_u8) return as_words(hn::Min(x, y));
  if constexpr (op == Op::max_u8) return as_words(hn::Max(x, y));
#endif
}

template <Op op>
HWY_INLINE Vector on_integers(Vector a, Vector b, [[maybe_unused]] Vector c) {
  [[maybe_unused]] const Vector count = hn::Min(b, splat(31));
  if constexpr (op == Op::add_i32) return a + b;
  if constexpr (op == Op::sub_i32) return a - b;
  if constexpr (op == Op::mul_i32) return a * b;
  if constexpr (op == Op::mul_high) return product_high(a, b);
  if constexpr (op == Op::min_i32) return as_words(hn::Min(as_ints(a), as_ints(b)));
  if constexpr (op == Op::max_i32) return as_words(hn::Max(as_ints(a), as_ints(b)));
  if constexpr (op == Op::eq_i32) return mask_words(as_ints(a) == as_ints(b));
  if constexpr (op == Op::gt_i32) return mask_words(as_ints(b) < as_ints(a));
  if constexpr (op >= Op::add_u8 && op <= Op::max_u8) return on_bytes<op>(a, b);
  if constexpr (op == Op::bit_and) return a & b;
  if constexpr (op == Op::bit_or) return a | b;
  if constexpr (op == Op::bit_xor) return a ^ b;
  if constexpr (op == Op::shift_left) return hn::IfThenElseZero(count == b, a << count);
  if constexpr (op == Op::shift_right) return hn::IfThenElseZero(count == b, a >> count);
  if constexpr (op == Op::shift_right_signed) return as_words(as_ints(a) >> as_ints(count));
  if constexpr (op == Op::select) return blend(a, b, c);
}

/// Any op that has no immediate.
template <Op op>
struct Primitive {
  HWY_INLINE Vector operator()(Vector a, Vector b, Vector c) const {
    if constexpr (op < Op::add_i32) {
      return on_floats<op>(a, b, c);
    } else {
      return on_integers<op>(a, b, c);
    }
  }
};

template <Op op>
struct Shift {
  int count;

  HWY_INLINE Vector operator()(Vector a, Vector /*b*/, Vector /*c*/) const {
    if constexpr (op == Op::shift_left) return hn::ShiftLeftSame(a, count);
    if constexpr (op == Op::shift_right) return hn::ShiftRightSame(a, count);
    if constexpr (op == Op::shift_right_signed) return as_words(hn::ShiftRightSame(as_ints(a), count));
  }
};

/// Walks through the groups of a value, row by row.
class Walker {
 public:
  Walker(const Strip& strip, const Register& value)
      : row_(strip.words(value, 0)),
        group_(row_),
        pitch_(strip.bases[value.base].row_pitch),
        per_lane_(value.per_lane),
        step_(value.per_lane * group_lanes) {}

  HWY_INLINE Vector operator[](int lane) const { return load(group_ + lane); }
  HWY_INLINE void set(int lane, Vector value) const { store(value, group_ + lane); }
  /// From any lane of the row on.
  HWY_INLINE Vector at(int lane) const { return load(row_ + lane * per_lane_); }
  void next_group() { group_ += step_; }
  void next_row() { group_ = row_ += pitch_; }

 private:
  std::uint32_t* row_;
  std::uint32_t* group_;
  std::ptrdiff_t pitch_, per_lane_, step_;
};

/// The compiler drops the loads of arguments that `function` ignores.
template <class Function>
HWY_INLINE void map_lanes(const Instruction& instruction, const Strip& strip, const Function& function,
                          Lookahead* ahead = nullptr) {
  Walker a(strip, instruction.arguments[0]);
  Walker b(strip, instruction.arguments[1]);
  Walker c(strip, instruction.arguments[2]);
  Walker result(strip, instruction.result);
  const int count = strip.count;
  if (count % group_lanes != 0) {
    // The last vector steps back. It is computed first, as the results may take the place of an argument.
    const int last_lane = HWY_MAX(count - vector_lanes, 0);
    const bool is_uniform = instruction.result.per_lane == 0;
    for (int rows = strip.rows; rows > 0; --rows, a.next_row(), b.next_row(), c.next_row(), result.next_row()) {
      const Vector last = function(a.at(last_lane), b.at(last_lane), c.at(last_lane));
      HWY_UNROLL(1)
      for (int lane = 0; lane < last_lane; lane += vector_lanes)
        result.set(lane, function(a.at(lane), b.at(lane), c.at(lane)));
      result.set(last_lane, last);
      for (int i = 1; is_uniform && i < group_vectors; ++i) result.set(i * vector_lanes, last);
    }
    return;
  }
  for (int rows = strip.rows; rows > 0; --rows, a.next_row(), b.next_row(), c.next_row(), result.next_row()) {
    for (int left = count; left > 0;
         left -= group_lanes, a.next_group(), b.next_group(), c.next_group(), result.next_group()) {
      if (ahead != nullptr) ahead->fetch_group();
      HWY_UNROLL(4)
      for (int lane = 0; lane < group_lanes; lane += vector_lanes)
        result.set(lane, function(a[lane], b[lane], c[lane]));
    }
  }
}

}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

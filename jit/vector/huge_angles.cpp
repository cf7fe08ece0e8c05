#include "jit/vector/huge_angles.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/vector/huge_angles.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::lanes::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// For each exponent of a float, the fraction of a turn that one unit of its mantissa leaves. The first part has 29
/// bits, so its product with a mantissa is exact.
struct UnitTurns {
  std::array<double, 256> first{}, rest{};
};

constexpr UnitTurns unit_turns = [] {
  // The binary digits of 1 / (2 pi), after one word of zeros before the point.
  constexpr std::array<std::uint64_t, 5> digits = {0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0};
  const auto word_at = [&](int bit) {
    return digits[bit / 64] << bit % 64 | digits[bit / 64 + 1] >> 1 >> (63 - bit % 64);
  };
  UnitTurns turns;
  for (int exponent = 0; exponent < 256; ++exponent) {
    const int point = std::max(exponent - 150 + 64, 0);  // The digits before it give whole turns.
    turns.first[exponent] = static_cast<double>(word_at(point) >> 35) * 0x1p-29;
    turns.rest[exponent] = static_cast<double>(word_at(point + 29)) * 0x1p-93;
  }
  return turns;
}();

/// Works through whole vectors from `lane` on, and gives where it stopped.
template <class Doubles>
HWY_INLINE int sines_from(Doubles wide, int lane, const std::uint32_t* angles, std::uint32_t* results, int count,
                          bool as_cosines) {
  const hn::Rebind<std::uint32_t, Doubles> words;
  const hn::Rebind<std::int32_t, Doubles> integers;
  const hn::Rebind<float, Doubles> floats;
  const auto width = static_cast<int>(hn::Lanes(wide));
  for (; lane + width <= count; lane += width) {
    const auto bits = hn::LoadU(words, angles + lane);
    const auto field = [&](auto value, std::uint32_t mask, std::uint32_t ones) {
      return hn::BitCast(integers, hn::Or(hn::And(value, hn::Set(words, mask)), hn::Set(words, ones)));
    };
    const auto exponent = hn::PromoteTo(hn::RebindToSigned<Doubles>(), field(hn::ShiftRight<23>(bits), 0xff, 0));
    const auto mantissa = hn::PromoteTo(wide, field(bits, 0x7fffff, 0x800000));
    const auto rest = hn::Mul(mantissa, hn::GatherIndex(wide, unit_turns.rest.data(), exponent));
    auto turns = hn::Mul(mantissa, hn::GatherIndex(wide, unit_turns.first.data(), exponent));
    turns = hn::Add(hn::Sub(turns, hn::Round(turns)), hn::Set(wide, as_cosines ? 0.25 : 0));

    // Each half turn changes the sign, and what is left lies within a quarter of 0.
    const auto halves = hn::Round(hn::Mul(hn::Add(turns, rest), hn::Set(wide, 2)));
    const auto left = hn::Add(hn::NegMulAdd(halves, hn::Set(wide, 0.5), turns), rest);
    const auto angle = hn::Mul(left, hn::Set(wide, 2 * std::numbers::pi)), square = hn::Mul(angle, angle);
    auto series = hn::Set(wide, 1 / 6227020800.0);
    for (const double term : {-1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0, 1.0})
      series = hn::MulAdd(series, square, hn::Set(wide, term));
    const auto sine = hn::IfThenElse(hn::Eq(hn::Abs(halves), hn::Set(wide, 1)), hn::Neg(angle), angle);

    // The last term is NaN unless the argument is finite.
    const auto x = hn::BitCast(floats, bits);
    const auto result = hn::BitCast(words, hn::Add(hn::DemoteTo(floats, hn::Mul(sine, series)), hn::Sub(x, x)));
    hn::StoreU(hn::Xor(result, hn::And(bits, hn::Set(words, as_cosines ? 0 : 1U << 31))), words, results + lane);
  }
  return lane;
}

void sines(const std::uint32_t* angles, std::uint32_t* results, int count, bool as_cosines) {
  const int done = sines_from(hn::ScalableTag<double>(), 0, angles, results, count, as_cosines);
  sines_from(hn::CappedTag<double, 1>(), done, angles, results, count, as_cosines);
}

}  // namespace
}  // namespace tilery::detail::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::lanes {

HWY_EXPORT(sines);

void sines_of_huge_angles(const std::uint32_t* angles, std::uint32_t* results, int count, bool as_cosines) noexcept {
  HWY_DYNAMIC_DISPATCH(sines)(angles, results, count, as_cosines);
}

}  // namespace tilery::detail::lanes
#endif

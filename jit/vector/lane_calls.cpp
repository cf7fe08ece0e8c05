#include "jit/vector/lane_calls.hpp"

#include <bit>
#include <cmath>

#include "jit/vector/huge_angles.hpp"

namespace tilery::detail::lanes {
namespace {

using Long = std::int64_t;

float float_fmod(float a, float b) { return std::fmod(a, b); }

float float_remainder(float a, float b) {
  const float rest = float_fmod(a, b);
  if (rest == 0) return std::copysign(0.0F, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// The floor of a rounded quotient can be one too high, so this takes the exact remainder off first.
float float_floor_divide(float a, float b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0F, a / b) : static_cast<float>(quotient);
}

Long long_pow(Long base, Long exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t power = 1;
  auto square = static_cast<std::uint64_t>(base);
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) power *= square;
  }
  return static_cast<Long>(power);
}

// The CPU traps on the lowest value divided by -1.
Long long_fmod(Long a, Long b) { return b == -1 ? 0 : a % b; }
bool rounds_down(Long a, Long b) { return long_fmod(a, b) != 0 && (a < 0) != (b < 0); }
Long long_remainder(Long a, Long b) { return long_fmod(a, b) + (rounds_down(a, b) ? b : 0); }

Long long_floor_divide(Long a, Long b) {
  return b == -1 ? static_cast<Long>(0 - static_cast<std::uint64_t>(a)) : a / b - (rounds_down(a, b) ? 1 : 0);
}

Long saturate(float whole) {
  if (std::abs(whole) < 0x1p63F) return static_cast<Long>(whole);
  if (std::isnan(whole)) return 0;
  return whole < 0 ? INT64_MIN : INT64_MAX;
}

Long join(std::uint32_t low, std::uint32_t high) { return static_cast<Long>(std::uint64_t{high} << 32 | low); }

template <bool as_cosines>
Fault huge_sines(LaneWords a, LaneWords /*b*/, LaneWords /*c*/, LaneWords /*d*/, std::uint32_t* results,
                 int count) noexcept {
  sines_of_huge_angles(a, results, count, as_cosines);
  return nullptr;
}

template <float (*function)(float, float)>
Fault each_marked_pair(LaneWords mask, LaneWords a, LaneWords b, LaneWords /*d*/, std::uint32_t* results,
                       int count) noexcept {
  for (int lane = 0; lane < count; ++lane) {
    const float result = mask[lane] != 0 ? function(std::bit_cast<float>(a[lane]), std::bit_cast<float>(b[lane])) : 0;
    results[lane] = std::bit_cast<std::uint32_t>(result);
  }
  return nullptr;
}

constexpr std::array<Fault, 4> division_names = {"fmod", "remainder", "floor_divide", nullptr};
constexpr std::array long_functions = {long_fmod, long_remainder, long_floor_divide, long_pow};

template <int function, int shift>
Fault each_long(LaneWords a, LaneWords b, LaneWords c, LaneWords d, std::uint32_t* results, int count) noexcept {
  for (int lane = 0; lane < count; ++lane) {
    const Long second = join(c[lane], d[lane]);
    if (division_names[function] != nullptr && second == 0) return division_names[function];
    results[lane] = static_cast<std::uint32_t>(long_functions[function](join(a[lane], b[lane]), second) >> shift);
  }
  return nullptr;
}

template <int shift>
Fault each_to_long(LaneWords a, LaneWords /*b*/, LaneWords /*c*/, LaneWords /*d*/, std::uint32_t* results,
                   int count) noexcept {
  for (int lane = 0; lane < count; ++lane) {
    results[lane] = static_cast<std::uint32_t>(saturate(std::bit_cast<float>(a[lane])) >> shift);
  }
  return nullptr;
}

Fault each_to_float(LaneWords /*a*/, LaneWords b, LaneWords c, LaneWords /*d*/, std::uint32_t* results,
                    int count) noexcept {
  for (int lane = 0; lane < count; ++lane) {
    results[lane] = std::bit_cast<std::uint32_t>(static_cast<float>(join(b[lane], c[lane])));
  }
  return nullptr;
}

/// Where each group starts in `functions`. An i64 result has an entry for each half.
enum Entry : std::uint32_t {
  of_floats = 0,
  of_longs = 3,
  power = 9,
  to_long = 11,
  to_float = 13,
  sine,
  cosine,
  entries
};

constexpr std::array<LaneFunction, entries> functions = {{
    {each_marked_pair<float_fmod>, "fmod with huge quotients", true},
    {each_marked_pair<float_remainder>, "remainder with huge quotients", true},
    {each_marked_pair<float_floor_divide>, "floor_divide with huge quotients", true},
    {each_long<0, 0>, "fmod"},
    {each_long<0, 32>, "fmod"},
    {each_long<1, 0>, "remainder"},
    {each_long<1, 32>, "remainder"},
    {each_long<2, 0>, "floor_divide"},
    {each_long<2, 32>, "floor_divide"},
    {each_long<3, 0>, "pow"},
    {each_long<3, 32>, "pow"},
    {each_to_long<0>, "casts to i64 beyond 32 bits", true},
    {each_to_long<32>, "casts to i64 beyond 32 bits", true},
    {each_to_float, "casts from i64 beyond 32 bits", true},
    {huge_sines<false>, "", true},
    {huge_sines<true>, "", true},
}};

template <class Result, class First, class... Others>
Result call_entry(std::uint32_t entry, First first, Others... others) {
  Node node{.op = Op::call, .immediate = entry};
  int position = 0;
  for (const int id : {first.id(), others.id()...}) node.arguments[position++] = id;
  return {*first.graph(), first.graph()->add(node)};
}

Longs call_for_halves(std::uint32_t low, Longs a, Longs b) {
  return {call_entry<Ints>(low, a.low, a.high, b.low, b.high), call_entry<Ints>(low + 1, a.low, a.high, b.low, b.high)};
}

}  // namespace

Floats call_where(Mask mask, Division kind, Floats a, Floats b) {
  return call_entry<Floats>(of_floats + static_cast<std::uint32_t>(kind), mask, a, b);
}

Longs call(Division kind, Longs a, Longs b) {
  return call_for_halves(of_longs + 2 * static_cast<std::uint32_t>(kind), a, b);
}
Longs pow(Longs base, Longs exponent) { return call_for_halves(power, base, exponent); }

Floats huge_sin(Floats x) { return call_entry<Floats>(sine, x); }
Floats huge_cos(Floats x) { return call_entry<Floats>(cosine, x); }

Floats to_floats(Longs value) {
  // Most i64 values are indices and counts, which fit a word and need no call.
  const Ints excess = value.high ^ (value.low >> 31);
  if (fits_word(value)) return to_floats(value.low);
  return select(equal(excess, 0), to_floats(value.low), call_entry<Floats>(to_float, excess, value.low, value.high));
}

Longs to_longs(Floats value) {
  const Mask fits_word = less(abs(value), 0x1p31F);
  const Ints large = bits_of(value) & ~fits_word;
  return select(fits_word, widen(to_ints(value)),
                {call_entry<Ints>(to_long, large), call_entry<Ints>(to_long + 1, large)});
}

const LaneFunction& function_of(const Node& call) { return functions[call.immediate]; }

}  // namespace tilery::detail::lanes

#include "jit/routines/select.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>

#include "jit/routines/loop_nest.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/routines/select.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::routines::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Rows of 8 are common, and would leave half of a wider vector empty.
constexpr int most_lanes = 8;
using Keys = hn::CappedTag<std::int32_t, most_lanes>;

// Comparing each key with every other beats sorting up to here.
constexpr int most_keys_to_count = 64;
constexpr int most_rounds = 4;

int lanes() { return static_cast<int>(hn::Lanes(Keys())); }

void order_by_counting(const std::int32_t* keys, int count, std::int32_t* order) {
  const Keys d;
  HWY_ALIGN std::int32_t ranks[most_keys_to_count];
  for (int first = 0; first < count; first += lanes()) {
    const auto own = hn::Load(d, keys + first);
    const auto places = hn::Iota(d, first);
    auto rank = hn::Zero(d);
    auto other_place = hn::Zero(d);
    for (int other = 0; other < count; ++other) {
      const auto key = hn::Set(d, keys[other]);
      const auto ahead = hn::Or(hn::Gt(key, own), hn::And(hn::Eq(key, own), hn::Lt(other_place, places)));
      rank = hn::Sub(rank, hn::VecFromMask(d, ahead));
      other_place = hn::Add(other_place, hn::Set(d, 1));
    }
    hn::Store(rank, d, ranks + first);
  }
  for (int place = 0; place < count; ++place) order[ranks[place]] = place;
}

// One pass for each winner, which then gets the lowest key. That beats counting for a few among at most 64 keys.
void order_by_rounds(std::int32_t* keys, int count, int k, std::int32_t* order) {
  const Keys d;
  std::uint64_t left = UINT64_MAX;
  for (int rank = 0, winner = -1; rank < k; ++rank) {
    auto greatest = hn::Set(d, INT32_MIN);
    for (int first = 0; first < count; first += lanes()) {
      const auto has_won = hn::Eq(hn::Iota(d, 0), hn::Set(d, winner - first));
      const auto own = hn::IfThenElse(has_won, hn::Set(d, INT32_MIN), hn::Load(d, keys + first));
      hn::Store(own, d, keys + first);
      greatest = hn::Max(greatest, own);
    }
    greatest = hn::MaxOfLanes(d, greatest);
    std::uint64_t equals = 0;
    for (int first = 0; first < count; first += lanes()) {
      std::uint8_t bits[8];
      hn::StoreMaskBits(d, hn::Eq(hn::Load(d, keys + first), greatest), bits);
      equals |= std::uint64_t{bits[0]} << first;
    }
    order[rank] = winner = std::countr_zero(equals & left);
    left ^= std::uint64_t{1} << winner;
  }
}

// With the place in the low half, no two words are equal, which makes any sort stable.
void order_by_sorting(const std::int32_t* keys, int count, int k, const SelectionBuffers& buffers) {
  thread_local const hwy::Sorter sorter;
  for (int place = 0; place < count; ++place) {
    const std::uint64_t ascending = static_cast<std::uint32_t>(keys[place] ^ INT32_MAX);
    buffers.packed[place] = ascending << 32 | static_cast<std::uint32_t>(place);
  }
  sorter(buffers.packed, count, hwy::SortAscending());
  for (int rank = 0; rank < k; ++rank) buffers.order[rank] = static_cast<std::int32_t>(buffers.packed[rank]);
}

void order_keys(const std::int32_t* keys, int count, int k, const SelectionBuffers& buffers) {
  if (count <= most_keys_to_count) return order_by_counting(keys, count, buffers.order);
  order_by_sorting(keys, count, k, buffers);
}

// Deals the keys out to groups. At least k keys reach the k-th greatest of the groups' maxima, and with twice as many
// groups as k, only about 1.4 k do.
std::int32_t threshold_for(const SelectionBuffers& buffers, int count, int k, int groups) {
  const Keys d;
  for (int group = 0; group < groups; group += lanes()) {
    auto maxima = hn::Load(d, buffers.keys + group);
    for (int place = group + groups; place < count; place += groups) {
      maxima = hn::Max(maxima, hn::Load(d, buffers.keys + place));
    }
    hn::Store(maxima, d, buffers.group_maxima + group);
  }
  order_keys(buffers.group_maxima, groups, k, buffers);
  return buffers.group_maxima[buffers.order[k - 1]];
}

// Moves the keys that reach `threshold` to the front, and notes where they were. Of those that equal it, only the
// first k can win, which spares a row of equal keys from being sorted.
int keep_candidates(const SelectionBuffers& buffers, int count, int k, std::int32_t threshold) {
  const Keys d;
  std::int32_t* const keys = buffers.keys;
  std::int32_t* const candidates = buffers.candidates;
  int kept = 0;
  int equals = 0;
  // Not CompressStore, whose table g++ copies to the stack at each use in Highway 1.0.
  for (int first = 0; first < count; first += 64) {
    const int length = std::min(count - first, 64);
    std::uint64_t below = 0;
    for (int offset = 0; offset < length; offset += lanes()) {
      std::uint8_t bits[8];
      hn::StoreMaskBits(d, hn::Lt(hn::Load(d, keys + first + offset), hn::Set(d, threshold)), bits);
      below |= std::uint64_t{bits[0]} << offset;
    }
    for (std::uint64_t left = ~below & (UINT64_MAX >> (64 - length)); left != 0; left &= left - 1) {
      const int place = first + std::countr_zero(left);
      if (keys[place] != threshold || equals++ < k) candidates[kept++] = place;
    }
  }
  for (int i = 0; i < kept; ++i) keys[i] = keys[candidates[i]];
  return kept;
}

}  // namespace

void make_f32_keys_here(const std::byte* row, int count, std::int32_t flip, std::int32_t* keys) {
  const Keys d;
  const hn::RebindToFloat<Keys> floats;
  int place = 0;
  for (; place + lanes() <= count; place += lanes()) {
    const auto bits = hn::BitCast(d, hn::LoadU(floats, reinterpret_cast<const float*>(row) + place));
    const auto magnitude = hn::And(bits, hn::Set(d, INT32_MAX));
    const auto sign = hn::BroadcastSignBit(bits);
    const auto is_nan = hn::Gt(magnitude, hn::Set(d, f32_infinity));
    const auto key = hn::IfThenElse(is_nan, hn::Set(d, INT32_MAX), hn::Sub(hn::Xor(magnitude, sign), sign));
    hn::StoreU(hn::Xor(key, hn::Set(d, flip)), d, keys + place);
  }
  for (; place < count; ++place) {
    keys[place] = float_key(load<std::uint32_t>(row + place * sizeof(float)), f32_sign_bit, f32_infinity) ^ flip;
  }
}

void select_greatest_here(const SelectionBuffers& buffers, int count, int k) {
  // Padding is never chosen: it has the lowest key, and comes after any real one that equals it.
  std::fill_n(buffers.keys + count, most_lanes, INT32_MIN);
  if (count <= most_keys_to_count && k <= most_rounds) return order_by_rounds(buffers.keys, count, k, buffers.order);
  const int groups = ((k - 1) / (most_lanes / 2) + 1) * most_lanes;
  if (k > count / 4 || count < 2 * groups) return order_keys(buffers.keys, count, k, buffers);
  const int kept = keep_candidates(buffers, count, k, threshold_for(buffers, count, k, groups));
  order_keys(buffers.keys, kept, k, buffers);
  for (int rank = 0; rank < k; ++rank) buffers.order[rank] = buffers.candidates[buffers.order[rank]];
}

}  // namespace tilery::detail::routines::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::routines {

HWY_EXPORT(make_f32_keys_here);
HWY_EXPORT(select_greatest_here);

void make_f32_keys(const std::byte* row, int count, std::int32_t flip, std::int32_t* keys) {
  HWY_DYNAMIC_DISPATCH(make_f32_keys_here)(row, count, flip, keys);
}

void select_greatest(const SelectionBuffers& buffers, int count, int k) {
  HWY_DYNAMIC_DISPATCH(select_greatest_here)(buffers, count, k);
}

}  // namespace tilery::detail::routines
#endif

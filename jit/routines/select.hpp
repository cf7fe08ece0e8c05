// Stable selection of the greatest among 32-bit keys.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilery::detail::routines {

/// A key that orders IEEE floats of any width as `sort` does: NaN above infinity, and -0 equal to +0.
constexpr std::int32_t float_key(std::uint32_t bits, std::uint32_t sign_bit, std::uint32_t infinity) {
  const std::uint32_t magnitude = bits & (sign_bit - 1);
  if (magnitude > infinity) return INT32_MAX;
  return (bits & sign_bit) != 0 ? -static_cast<std::int32_t>(magnitude) : static_cast<std::int32_t>(magnitude);
}

inline constexpr std::uint32_t f32_sign_bit = 0x80000000;
inline constexpr std::uint32_t f32_infinity = 0x7f800000;

/// Memory for selecting among `count` keys.
struct SelectionBuffers {
  static constexpr std::int64_t most_keys = std::int64_t{1} << 29;

  static std::size_t bytes_for(std::int64_t count) {
    return capacity_for(count) * (4 * sizeof(std::int32_t) + sizeof(std::uint64_t));
  }

  SelectionBuffers(std::byte* memory, std::int64_t count)
      : keys(reinterpret_cast<std::int32_t*>(memory)),
        group_maxima(keys + capacity_for(count)),
        candidates(group_maxima + capacity_for(count)),
        order(candidates + capacity_for(count)),
        packed(reinterpret_cast<std::uint64_t*>(order + capacity_for(count))) {}

  std::int32_t* keys;
  std::int32_t* group_maxima;
  std::int32_t* candidates;
  std::int32_t* order;
  std::uint64_t* packed;

 private:
  // Vectors run past the end, and each array starts on a cache line.
  static std::size_t capacity_for(std::int64_t count) { return (count / 16 + 2) * 16; }
};

/// `keys[i]` = the `float_key` of the f32 `row[i]`, exclusive-or `flip`.
void make_f32_keys(const std::byte* row, int count, std::int32_t flip, std::int32_t* keys);

/// Sets `buffers.order[0, k)` to the positions of the `k` greatest of `buffers.keys[0, count)`, the greatest first and
/// equals in their order. It spoils the keys. `k` is from 1 to `count`.
void select_greatest(const SelectionBuffers& buffers, int count, int k);

}  // namespace tilery::detail::routines

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tilery {

/// The type of a tensor's elements. A `boolean` is one byte, and any byte but 0 is true.
enum class DType : std::uint8_t { f32, f16, bf16, i64, i32, i8, u8, boolean };
using enum DType;

/// The highest rank of a tensor.
inline constexpr int max_rank = 8;

namespace detail {

/// A half float is computed in f32, and rounded to its 16 bits when it must be.
enum class DTypeFamily : std::uint8_t { full_float, half_float, signed_integer, unsigned_integer, truth };

/// No member has a default, so that a new dtype must answer each.
struct DTypeTraits {
  DType dtype;
  std::string_view name;
  int bytes;
  DTypeFamily family;
};

inline constexpr DTypeTraits dtype_table[] = {
    {f32, "f32", 4, DTypeFamily::full_float},     {f16, "f16", 2, DTypeFamily::half_float},
    {bf16, "bf16", 2, DTypeFamily::half_float},   {i64, "i64", 8, DTypeFamily::signed_integer},
    {i32, "i32", 4, DTypeFamily::signed_integer}, {i8, "i8", 1, DTypeFamily::signed_integer},
    {u8, "u8", 1, DTypeFamily::unsigned_integer}, {boolean, "bool", 1, DTypeFamily::truth},
};

constexpr const DTypeTraits& traits_of(DType dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }

inline constexpr auto all_dtypes = [] {
  std::array<DType, std::size(dtype_table)> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = dtype_table[i].dtype;
  return all;
}();

constexpr bool is_half(DType dtype) { return traits_of(dtype).family == DTypeFamily::half_float; }

struct IntegerLimits {
  std::int64_t low, high;
};

/// The least and the greatest value of an integer dtype or of `boolean`.
constexpr IntegerLimits limits_of(DType dtype) {
  const DTypeTraits& traits = traits_of(dtype);
  if (traits.family == DTypeFamily::truth) return {0, 1};
  const std::int64_t high = INT64_MAX >> (64 - 8 * traits.bytes);
  return traits.family == DTypeFamily::unsigned_integer ? IntegerLimits{0, 2 * high + 1}
                                                        : IntegerLimits{-high - 1, high};
}

}  // namespace detail

/// The bytes of one element.
constexpr int size_of(DType dtype) { return detail::traits_of(dtype).bytes; }

constexpr bool is_float(DType dtype) {
  return detail::traits_of(dtype).family == detail::DTypeFamily::full_float || detail::is_half(dtype);
}
constexpr bool is_integer(DType dtype) {
  const detail::DTypeFamily family = detail::traits_of(dtype).family;
  return family == detail::DTypeFamily::signed_integer || family == detail::DTypeFamily::unsigned_integer;
}

/// The name that program files and messages use: "f32", "bool".
constexpr std::string_view name_of(DType dtype) { return detail::traits_of(dtype).name; }

inline std::string to_text(DType dtype) { return std::string(name_of(dtype)); }

namespace detail {
constexpr bool is_byte_integer(DType dtype) { return is_integer(dtype) && size_of(dtype) == 1; }
}  // namespace detail

}  // namespace tilery

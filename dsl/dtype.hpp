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

/// The bytes of one element.
constexpr int size_of(DType dtype) {
  switch (dtype) {
    case i64: return 8;
    case f32:
    case i32: return 4;
    case f16:
    case bf16: return 2;
    default: return 1;
  }
}

constexpr bool is_float(DType dtype) { return dtype == f32 || dtype == f16 || dtype == bf16; }
constexpr bool is_integer(DType dtype) { return dtype != boolean && !is_float(dtype); }

/// The name that program files and messages use: "f32", "bool".
constexpr std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 8> names = {"f32", "f16", "bf16", "i64", "i32", "i8", "u8", "bool"};
  return names[static_cast<std::size_t>(dtype)];
}

inline std::string to_text(DType dtype) { return std::string(name_of(dtype)); }

namespace detail {
inline constexpr std::array<DType, 8> all_dtypes = {f32, f16, bf16, i64, i32, i8, u8, boolean};
}  // namespace detail

}  // namespace tilery

#include "mpi/sums.hpp"

#include <algorithm>
#include <functional>

#include "jit/support/half.hpp"

namespace tilery::detail {
namespace {

template <class Stored, auto widen = std::identity{}, auto narrow = std::identity{}>
void sum_as(const std::byte* terms, int rows, std::int64_t columns, std::byte* sums) {
  constexpr std::int64_t block = 512;
  std::decay_t<decltype(widen(Stored{}))> partial[block];
  for (std::int64_t first = 0; first < columns; first += block) {
    const std::int64_t count = std::min(block, columns - first);
    const Stored* row = reinterpret_cast<const Stored*>(terms) + first;
    for (std::int64_t i = 0; i < count; ++i) partial[i] = widen(row[i]);
    for (int added = 1; added < rows; ++added) {
      row += columns;
      for (std::int64_t i = 0; i < count; ++i) partial[i] += widen(row[i]);
    }
    for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<Stored*>(sums)[first + i] = narrow(partial[i]);
  }
}

}  // namespace

void sum_in_order(const std::byte* terms, int rows, std::int64_t columns, DType dtype, std::byte* sums) {
  switch (dtype) {
    case f32: return sum_as<float>(terms, rows, columns, sums);
    case f16: return sum_as<std::uint16_t, f16_to_float, float_to_f16>(terms, rows, columns, sums);
    case bf16: return sum_as<std::uint16_t, bf16_to_float, float_to_bf16>(terms, rows, columns, sums);
    case i64: return sum_as<std::uint64_t>(terms, rows, columns, sums);
    case i32: return sum_as<std::uint32_t>(terms, rows, columns, sums);
    case i8:
    case u8:
    case boolean: return sum_as<std::uint8_t>(terms, rows, columns, sums);
  }
}

}  // namespace tilery::detail

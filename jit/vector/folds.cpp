#include "jit/vector/folds.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/vector/evaluate.hpp"

namespace tilery::detail::lanes {
namespace {

bool is_real(const Fold& fold) { return fold.combine < Op::add_i32; }

/// Calls `use` with the fold's op, as a function of two totals.
template <class Use>
auto with_combiner(const Fold& fold, const Use& use) {
  const auto wrapping = [](Total a) { return static_cast<std::uint64_t>(a.whole); };
  const auto whole = [](std::uint64_t value) { return Total{.whole = static_cast<std::int64_t>(value)}; };
  switch (fold.combine) {
    case Op::add_f32: return use([](Total a, Total b) { return Total{a.real + b.real}; });
    case Op::mul_f32: return use([](Total a, Total b) { return Total{a.real * b.real}; });
    case Op::maximum_f32: return use([](Total a, Total b) { return a.real > b.real || std::isnan(a.real) ? a : b; });
    case Op::minimum_f32: return use([](Total a, Total b) { return a.real < b.real || std::isnan(a.real) ? a : b; });
    case Op::add_i32: return use([&](Total a, Total b) { return whole(wrapping(a) + wrapping(b)); });
    case Op::mul_i32: return use([&](Total a, Total b) { return whole(wrapping(a) * wrapping(b)); });
    case Op::max_i32: return use([](Total a, Total b) { return a.whole > b.whole ? a : b; });
    case Op::min_i32: return use([](Total a, Total b) { return a.whole < b.whole ? a : b; });
    default: return use([&](Total a, Total b) { return whole(evaluate(fold.combine, a.whole, b.whole, 0)); });
  }
}

Total total_of_word(bool real, std::uint32_t word) {
  return real ? Total{std::bit_cast<float>(word)} : Total{.whole = static_cast<std::int32_t>(word)};
}

}  // namespace

Total identity_total(const Fold& fold) { return total_of_word(is_real(fold), fold.identity); }

void fill_words(const Fold& fold, Total total, WordArrays words, std::int64_t count) {
  const auto low = is_real(fold) ? std::bit_cast<std::uint32_t>(static_cast<float>(total.real))
                                 : static_cast<std::uint32_t>(total.whole);
  std::fill_n(words.low, count, low);
  if (words.high != nullptr) std::fill_n(words.high, count, static_cast<std::uint32_t>(total.whole >> 32));
}

void absorb_words(const Fold& fold, Total* totals, WordArrays words, std::int64_t rows, std::int64_t columns,
                  std::int64_t pitch) {
  const auto total_at = [words, real = is_real(fold), sums_words = fold.sums_words](std::int64_t index) {
    if (words.high == nullptr) return total_of_word(real, words.low[index]);
    if (sums_words) {
      const std::int64_t of_upper_bits = std::int64_t{static_cast<std::int32_t>(words.high[index])} << 16;
      return Total{.whole = of_upper_bits + (words.low[index] - static_cast<std::uint32_t>(of_upper_bits))};
    }
    return Total{.whole = static_cast<std::int64_t>(std::uint64_t{words.high[index]} << 32 | words.low[index])};
  };
  with_combiner(fold, [&](auto combine) {
    for (std::int64_t row = 0; row < rows; ++row) {
      Total total = totals[row];
      for (std::int64_t column = 0; column < columns; ++column) total = combine(total, total_at(row * pitch + column));
      totals[row] = total;
    }
  });
}

Total combine_totals(const Fold& fold, Total a, Total b) {
  return with_combiner(fold, [&](auto combine) { return combine(a, b); });
}

}  // namespace tilery::detail::lanes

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

void reset_words(const Fold& fold, WordArrays words, std::int64_t count) {
  const auto fill = [count](std::uint32_t* lines, std::uint32_t word) {
    // Compilers vectorise a fill of fixed length.
    for (std::int64_t first = 0; first < count; first += line_words) std::fill_n(lines + first, line_words, word);
  };
  fill(words.low, fold.identity);
  if (words.high != nullptr) fill(words.high, static_cast<std::uint32_t>(identity_total(fold).whole >> 32));
}

void write_totals(const Fold& fold, const Total* totals, WordArrays words, std::int64_t rows) {
  const bool real = is_real(fold);
  for (std::int64_t row = 0; row < rows; ++row) {
    words.low[row] = real ? std::bit_cast<std::uint32_t>(static_cast<float>(totals[row].real))
                          : static_cast<std::uint32_t>(totals[row].whole);
    if (words.high != nullptr) words.high[row] = static_cast<std::uint32_t>(totals[row].whole >> 32);
  }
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
  with_combiner(fold, [=, real = is_real(fold)](auto combine) {
    if (real && columns == 1) {  // The usual case, without the tests of the others.
      for (std::int64_t row = 0; row < rows; ++row)
        totals[row] = combine(totals[row], total_of_word(true, words.low[row * pitch]));
      return;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      Total total = totals[row];
      for (std::int64_t column = 0; column < columns; ++column) total = combine(total, total_at(row * pitch + column));
      totals[row] = total;
    }
  });
}

void absorb_totals(const Fold& fold, Total* totals, const Total* others, std::int64_t rows) {
  with_combiner(fold, [=](auto combine) { std::transform(totals, totals + rows, others, totals, combine); });
}

}  // namespace tilery::detail::lanes

// Reductions that take several runs of a loop. Their partial results are combined in f64 or i64.
#pragma once

#include <cstdint>

#include "jit/vector/pass.hpp"

namespace tilery::detail::lanes {

/// The result so far for one row. The fold's op says which member counts.
union Total {
  double real;
  std::int64_t whole;
};

/// Words of a fold's dtype. `high` is null, except for i64.
struct WordArrays {
  std::uint32_t* low;
  std::uint32_t* high;
};

[[nodiscard]] Total identity_total(const Fold& fold);

inline constexpr std::int64_t line_words = 16;

/// Sets `count` words, and the rest of their last line, to the fold's identity.
void reset_words(const Fold& fold, WordArrays words, std::int64_t count);

void write_totals(const Fold& fold, const Total* totals, WordArrays words, std::int64_t rows);

/// Takes `columns` adjacent words into each of `rows` totals. The rows of `words` are `pitch` apart.
void absorb_words(const Fold& fold, Total* totals, WordArrays words, std::int64_t rows, std::int64_t columns,
                  std::int64_t pitch);

void absorb_totals(const Fold& fold, Total* totals, const Total* others, std::int64_t rows);

}  // namespace tilery::detail::lanes

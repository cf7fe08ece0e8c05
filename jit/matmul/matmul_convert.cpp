#include "jit/matmul/matmul_convert.hpp"

#include <algorithm>
#include <cstring>

#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/matmul/matmul_convert.cpp"
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

/// The words of a row that pass through a buffer on the stack at once.
constexpr std::int64_t chunk_words = 128;

template <Widen widen>
HWY_INLINE void widen_row(const std::byte* source, std::int64_t bytes, std::byte* words) {
  constexpr std::int64_t vector_bytes = word_lanes * stored_bytes(widen);
  const bool has_whole_vector = bytes >= vector_bytes;
  for (; bytes >= vector_bytes; bytes -= vector_bytes, source += vector_bytes, words += word_lanes * word_bytes) {
    store_words(load_words<widen>(source), words);
  }
  if (bytes <= 0) return;
  if (!has_whole_vector || bytes % stored_bytes(widen) != 0)
    return store_words(load_last_words<widen>(source, bytes), words);
  // A last vector that overlaps the one before is much faster than a partial one.
  const std::int64_t overlap = vector_bytes - bytes;
  store_words(hn::Zero(WordTag()), words);
  store_words(load_words<widen>(source - overlap), words - overlap / stored_bytes(widen) * word_bytes);
}

template <Widen widen>
void widen_adjacent(const Matrix source, std::int64_t rows, std::int64_t k, std::byte* words, std::int64_t stride) {
  for (std::int64_t row = 0; row < rows; ++row)
    widen_row<widen>(source.at(row, 0), k * source.column_stride, words + row * stride);
}

auto widener(Widen widen) {
  switch (widen) {
    case Widen::f16: return widen_adjacent<Widen::f16>;
    case Widen::bf16: return widen_adjacent<Widen::bf16>;
    case Widen::i8: return widen_adjacent<Widen::i8>;
    case Widen::u8: return widen_adjacent<Widen::u8>;
    case Widen::i8_pairs: return widen_adjacent<Widen::i8_pairs>;
    case Widen::u8_pairs: return widen_adjacent<Widen::u8_pairs>;
    default: return widen_adjacent<Widen::none>;
  }
}

template <int bytes>
void gather(const std::byte* source, std::int64_t stride, std::int64_t count, std::byte* adjacent) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(adjacent + i * bytes, source + i * stride, bytes);
}

using SquareTag = hn::CappedTag<std::uint32_t, 8>;
constexpr std::int64_t square = hn::MaxLanes(SquareTag());

HWY_INLINE void transpose_square(const std::byte* source, std::int64_t source_stride, std::byte* target,
                                 std::int64_t target_stride) {
#if HWY_TARGET == HWY_SCALAR
  (void)source_stride, (void)target_stride;
  std::memcpy(target, source, word_bytes);
#else
  const SquareTag tag;
  const hn::Repartition<std::uint64_t, SquareTag> pairs;
  hn::Vec<SquareTag> rows[square];
#pragma GCC unroll 8
  for (int row = 0; row < square; ++row) {
    rows[row] = hn::LoadU(tag, reinterpret_cast<const std::uint32_t*>(source + row * source_stride));
  }
#pragma GCC unroll 2
  for (int first = 0; first < square; first += 4) {  // Each block of 128 bits in four rows is a square of its own.
    auto* four = rows + first;
    const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(tag, four[0], four[1]));
    const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(tag, four[2], four[3]));
    const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(tag, four[0], four[1]));
    const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(tag, four[2], four[3]));
    four[0] = hn::BitCast(tag, hn::InterleaveLower(pairs, low01, low23));
    four[1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, low01, low23));
    four[2] = hn::BitCast(tag, hn::InterleaveLower(pairs, high01, high23));
    four[3] = hn::BitCast(tag, hn::InterleaveUpper(pairs, high01, high23));
  }
#pragma GCC unroll 8
  for (int row = 0; row < square; ++row) {
    auto column = rows[row];
    if constexpr (square == 8) {
      column =
          row < 4 ? hn::ConcatLowerLower(tag, rows[row ^ 4], column) : hn::ConcatUpperUpper(tag, column, rows[row ^ 4]);
    }
    hn::StoreU(column, tag, reinterpret_cast<std::uint32_t*>(target + row * target_stride));
  }
#endif
}

void transpose_words(const std::byte* source, std::int64_t source_stride, std::int64_t rows, std::int64_t columns,
                     std::byte* target, std::int64_t target_stride) {
  if (rows < square || columns < square) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        std::memcpy(target + column * target_stride + row * word_bytes,
                    source + row * source_stride + column * word_bytes, word_bytes);
      }
    }
    return;
  }
  // A band fills whole cache lines of the target. The last squares overlap those before them.
  constexpr std::int64_t band = cache_line / word_bytes;
  for (std::int64_t first_row = 0; first_row < rows; first_row += band) {
    for (std::int64_t next_column = 0; next_column < columns; next_column += square) {
      const std::int64_t column = HWY_MIN(next_column, columns - square);
      for (std::int64_t next_row = first_row; next_row < HWY_MIN(first_row + band, rows); next_row += square) {
        const std::int64_t row = HWY_MIN(next_row, rows - square);
        transpose_square(source + row * source_stride + column * word_bytes, source_stride,
                         target + column * target_stride + row * word_bytes, target_stride);
      }
    }
  }
}

void widen_strided(const Matrix& row, std::int64_t k, Multiply multiply, std::byte* words) {
  const int element = size_of(row.dtype);
  const auto gather_elements = element == 4 ? gather<4> : (element == 2 ? gather<2> : gather<1>);
  const std::int64_t chunk = chunk_words * elements_per_word(multiply);
  alignas(cache_line) std::byte adjacent[chunk_words * word_bytes];
  for (std::int64_t first = 0; first < k; first += chunk, words += chunk_words * word_bytes) {
    const std::int64_t count = std::min(chunk, k - first);
    gather_elements(row.at(0, first), row.column_stride, count, adjacent);
    widener(widening(row.dtype, multiply))({adjacent, row.dtype, 0, element}, 1, count, words, 0);
  }
}

void add_to_rows(const float* offsets, std::int64_t rows, std::byte* words, std::int64_t steps) {
  for (std::int64_t row = 0; row < rows; ++row, words += chunk_words * word_bytes) {
    const auto offset = hn::Set(FloatTag(), offsets[row]);
    for (std::byte* place = words; place < words + steps * word_bytes; place += word_lanes * word_bytes) {
      store_words(add_floats(load_words<Widen::none>(place), offset), place);
    }
  }
}

}  // namespace

void widen_rows(const Matrix& source, std::int64_t rows, std::int64_t k, Multiply multiply, std::byte* words,
                std::int64_t stride) {
  if (source.has_adjacent_columns()) {
    widener(widening(source.dtype, multiply))(source, rows, k, words, stride);
  } else if (source.dtype == f32 && source.has_adjacent_rows()) {
    for (std::int64_t row = 0; row < rows; ++row) {
      store_words(hn::Zero(WordTag()), words + row * stride + (k - k % word_lanes) * word_bytes);
    }
    transpose_words(source.data, source.column_stride, k, rows, words, stride);
  } else {
    for (std::int64_t row = 0; row < rows; ++row) widen_strided(source.from(row, 0), k, multiply, words + row * stride);
  }
}

void transpose_to_panels(const Matrix& b, std::int64_t k, std::int64_t n, const float* offsets, Multiply multiply,
                         std::int64_t panel_columns, std::byte* panels) {
  const std::int64_t group = elements_per_word(multiply);
  const std::int64_t steps = pieces(k, group);
  const std::int64_t step_stride = panel_columns * word_bytes;
  const std::int64_t band = std::min(square, panel_columns);
  if (n % panel_columns != 0) std::memset(panels + n / panel_columns * steps * step_stride, 0, steps * step_stride);

  alignas(cache_line) std::byte widened[square * chunk_words * word_bytes];
  for (std::int64_t column = 0; column < n; column += band) {
    // Within a panel, the last band may overlap the one before it, which makes it whole.
    if (column + band > n && column % panel_columns != 0) column = n - band;
    const std::int64_t columns = std::min(band, n - column);
    std::byte* target = panels + column / panel_columns * steps * step_stride + column % panel_columns * word_bytes;
    if (b.dtype == f32) {
      transpose_words(b.at(0, column), b.column_stride, columns, k, target, step_stride);
      continue;
    }
    for (std::int64_t step = 0; step < steps; step += chunk_words) {
      const std::int64_t count = std::min(chunk_words, steps - step);
      HWY_NAMESPACE::widen_rows(b.from(step * group, column).transposed(), columns,
                                std::min(count * group, k - step * group), multiply, widened, chunk_words * word_bytes);
      if (offsets != nullptr) add_to_rows(offsets + column, columns, widened, count);
      transpose_words(widened, chunk_words * word_bytes, columns, count, target + step * step_stride, step_stride);
    }
  }
}

std::uint32_t sum_of_bytes(const std::byte* words, std::int64_t steps, bool is_signed) {
  const WordTag tag;
  const auto even_bytes = hn::Set(tag, 0x00ff00ff);
  const auto to_unsigned = hn::Set(tag, is_signed ? 0x80808080 : 0);
  auto sums = hn::Zero(tag);
  for (std::int64_t step = 0; step < steps; step += word_lanes) {
    const auto bytes = hn::Xor(load_words<Widen::none>(words + step * word_bytes), to_unsigned);
    const auto halves = hn::Add(hn::And(bytes, even_bytes), hn::And(hn::ShiftRight<8>(bytes), even_bytes));
    sums = hn::Add(sums, hn::Add(hn::And(halves, hn::Set(tag, 0xffff)), hn::ShiftRight<16>(halves)));
  }
  const std::int64_t excess = is_signed ? 128 * word_bytes * padded(steps, word_lanes) : 0;
  return hn::GetLane(hn::SumOfLanes(tag, sums)) - static_cast<std::uint32_t>(excess);
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(widen_rows);
HWY_EXPORT(transpose_to_panels);
HWY_EXPORT(sum_of_bytes);

void widen_rows(const Matrix& source, std::int64_t rows, std::int64_t k, Multiply multiply, std::byte* words,
                std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(widen_rows)(source, rows, k, multiply, words, stride);
}

void transpose_to_panels(const Matrix& b, std::int64_t k, std::int64_t n, const float* offsets, Multiply multiply,
                         std::int64_t panel_columns, std::byte* panels) {
  HWY_DYNAMIC_DISPATCH(transpose_to_panels)(b, k, n, offsets, multiply, panel_columns, panels);
}

std::uint32_t sum_of_bytes(const std::byte* words, std::int64_t steps, bool is_signed) {
  return HWY_DYNAMIC_DISPATCH(sum_of_bytes)(words, steps, is_signed);
}

}  // namespace tilery::detail
#endif

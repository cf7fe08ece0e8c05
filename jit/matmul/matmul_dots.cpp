#include "jit/matmul/matmul_dots.hpp"

#include <algorithm>
#include <type_traits>

#include "jit/matmul/matmul_convert.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/matmul/matmul_dots.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

constexpr int block_columns = 4;
constexpr std::int64_t prefetch_bytes = 4096;

/// Three rows take all 16 registers of AVX2, which leaves none for a product or an offset.
constexpr int block_rows(Widen widen) { return widen <= Widen::bf16 && HWY_NATIVE_FMA ? 3 : 2; }

template <Widen widen>
using SumTag = std::conditional_t<widen == Widen::i8_pairs || widen == Widen::u8_pairs, IntTag, FloatTag>;

/// Writes the sum of the lanes of each of four vectors.
template <class Tag>
HWY_INLINE void sum_four(Tag tag, const hn::Vec<Tag> (&four)[block_columns], hn::TFromD<Tag>* totals) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < block_columns; ++i) hn::StoreU(four[i], tag, totals + i);
#else
  const auto front = hn::Add(hn::InterleaveLower(tag, four[0], four[2]), hn::InterleaveUpper(tag, four[0], four[2]));
  const auto back = hn::Add(hn::InterleaveLower(tag, four[1], four[3]), hn::InterleaveUpper(tag, four[1], four[3]));
  const auto blocks = hn::Add(hn::InterleaveLower(tag, front, back), hn::InterleaveUpper(tag, front, back));
  alignas(cache_line) hn::TFromD<Tag> lanes[word_lanes];
  hn::Store(blocks, tag, lanes);
  const hn::Full128<hn::TFromD<Tag>> quad;
  auto total = hn::Load(quad, lanes);
  for (int lane = block_columns; lane < word_lanes; lane += block_columns)
    total = hn::Add(total, hn::Load(quad, lanes + lane));
  hn::StoreU(total, quad, totals);
#endif
}

/// Four columns of `b`, with their offsets. The last column of all stands in for those beyond it.
struct Columns {
  const std::byte* data[block_columns];
  float offsets[block_columns];
  std::int64_t bytes;
  std::int64_t stride;
  std::uintptr_t ahead;  ///< Where to start prefetching, in the first of four columns.
  std::int64_t pace;     ///< How far that moves with each cache line.
};

/// A column that ends within a vector is read up to its end, with the lanes that were already added left out. One too
/// short for that is copied, which is far slower.
enum class Reach { whole, overlapping, copied };

template <Widen widen, int rows, Reach reach>
HWY_INLINE void add_step(const std::byte* a, std::int64_t a_stride, const Columns& b, std::int64_t position,
                         hn::Vec<SumTag<widen>> (&sums)[rows][block_columns]) {
  const std::int64_t repeated =
      reach == Reach::overlapping ? word_lanes - (b.bytes - position) / stored_bytes(widen) : 0;
  const auto is_repeated = hn::FirstN(WordTag(), repeated);
  a -= repeated * word_bytes;
  position -= repeated * stored_bytes(widen);
  Words held[rows];
#pragma GCC unroll 3
  for (int row = 0; row < rows; ++row) {
    held[row] = load_words<Widen::none>(a + row * a_stride);
    if constexpr (reach == Reach::overlapping) held[row] = hn::IfThenZeroElse(is_repeated, held[row]);
  }
#pragma GCC unroll 4
  for (int column = 0; column < block_columns; ++column) {
    const std::byte* source = b.data[column] + position;
    Words words =
        reach == Reach::copied ? load_last_words<widen>(source, b.bytes - position) : load_words<widen>(source);
    if constexpr (widen == Widen::i8 || widen == Widen::u8) {
      words = add_floats(words, hn::Set(FloatTag(), b.offsets[column]));
    }
    if constexpr (reach == Reach::overlapping) words = hn::IfThenZeroElse(is_repeated, words);
#pragma GCC unroll 3
    for (int row = 0; row < rows; ++row) sums[row][column] = multiply_add(held[row], words, sums[row][column]);
  }
}

template <Widen widen, int rows>
HWY_INLINE void dot_block(const std::byte* a, std::int64_t a_stride, const Columns& b,
                          hn::TFromD<SumTag<widen>> (*totals)[block_columns]) {
  constexpr std::int64_t vector_bytes = word_lanes * stored_bytes(widen);
  hn::Vec<SumTag<widen>> sums[rows][block_columns];
#pragma GCC unroll 12
  for (int i = 0; i < rows * block_columns; ++i) sums[i / block_columns][i % block_columns] = hn::Zero(SumTag<widen>());
  std::int64_t position = 0;
  for (std::uintptr_t ahead = b.ahead; position + cache_line <= b.bytes; ahead += b.pace) {
#pragma GCC unroll 4
    for (int column = 0; column < block_columns; ++column) {
      hwy::Prefetch(reinterpret_cast<const char*>(ahead + column * b.stride));
    }
#pragma GCC unroll 4
    for (int step = 0; step < cache_line / vector_bytes;
         ++step, position += vector_bytes, a += word_lanes * word_bytes) {
      add_step<widen, rows, Reach::whole>(a, a_stride, b, position, sums);
    }
  }
  for (; position + vector_bytes <= b.bytes; position += vector_bytes, a += word_lanes * word_bytes) {
    add_step<widen, rows, Reach::whole>(a, a_stride, b, position, sums);
  }
  if (position < b.bytes && position > 0 && b.bytes % stored_bytes(widen) == 0) {
    add_step<widen, rows, Reach::overlapping>(a, a_stride, b, position, sums);
  } else if (position < b.bytes) {
    add_step<widen, rows, Reach::copied>(a, a_stride, b, position, sums);
  }
#pragma GCC unroll 3
  for (int row = 0; row < rows; ++row) sum_four(SumTag<widen>(), sums[row], totals[row]);
}

/// Finishes the `lanes` columns from `column` on, which are adjacent in `out` and in the addend.
template <int lanes, class Sum>
HWY_INLINE void store_totals(const MatrixProduct& product, const Sum* totals, std::int64_t column) {
  const hn::CappedTag<Sum, lanes> tag;
  for (std::int64_t row = 0; row < product.m; ++row) {
    auto sum = hn::LoadU(tag, totals + row * block_columns);
    if constexpr (std::is_same_v<Sum, float>) {
      if (product.scales.data != nullptr) sum = hn::Mul(sum, hn::LoadU(tag, &product.scales.element<float>(0, column)));
      sum = hn::Mul(sum, hn::Set(tag, product.alpha));
    }
    if (product.addend.data != nullptr) sum = hn::Add(sum, hn::LoadU(tag, &product.addend.element<Sum>(row, column)));
    hn::StoreU(sum, tag, &product.out.element<Sum>(row, column));
  }
}

/// `a` holds words.
template <Widen widen>
void dot_all(const MatrixProduct product) {
  const Matrix& a = product.a;
  const auto is_dense = [](const Matrix& matrix) { return matrix.data == nullptr || matrix.has_adjacent_columns(); };
  const bool adjacent =
      word_lanes >= block_columns && is_dense(product.out) && is_dense(product.addend) && is_dense(product.scales);
  const std::int64_t passes = pieces(product.m, block_rows(widen));
  const std::int64_t short_rows = product.m / passes, tall_passes = product.m % passes;
  Columns b{};
  b.bytes = product.k * product.b.row_stride;
  b.stride = product.b.column_stride;
  // The passes share the prefetching of later columns, so that memory is read evenly. A single one does better to leave
  // long columns to the CPU's own prefetcher.
  b.pace = pieces(cache_line, passes);
  const std::int64_t share = b.bytes / cache_line * b.pace;
  std::int64_t ahead = pieces(prefetch_bytes, block_columns * b.bytes) * block_columns * b.stride;
  if (passes == 1 && b.bytes >= 4096) ahead = 256;
  for (std::int64_t first = 0; first < product.n; first += block_columns) {
#pragma GCC unroll 4
    for (int i = 0; i < block_columns; ++i) {
      const std::int64_t column = HWY_MIN(first + i, product.n - 1);
      b.data[i] = product.b.at(0, column);
      if (product.offsets.data != nullptr) b.offsets[i] = product.offsets.element<float>(0, column);
    }
    b.ahead = reinterpret_cast<std::uintptr_t>(b.data[0]) + ahead;
    hn::TFromD<SumTag<widen>> totals[max_dot_rows][block_columns];
    for (std::int64_t pass = 0, row = 0; pass < passes; ++pass, b.ahead += share) {
      const std::int64_t rows = short_rows + (pass < tall_passes ? 1 : 0);
      if (rows == 1) {
        dot_block<widen, 1>(a.at(row, 0), a.row_stride, b, totals + row);
      } else if (rows == 2) {
        dot_block<widen, 2>(a.at(row, 0), a.row_stride, b, totals + row);
      } else if constexpr (block_rows(widen) == 3) {
        dot_block<widen, 3>(a.at(row, 0), a.row_stride, b, totals + row);
      }
      row += rows;
    }
    if (adjacent && first + block_columns <= product.n) {
      store_totals<block_columns>(product, totals[0], first);
    } else {
      for (int i = 0; i < HWY_MIN(block_columns, product.n - first); ++i)
        store_totals<1>(product, totals[0] + i, first + i);
    }
  }
}

auto dot_kernel(Widen widen) {
  switch (widen) {
    case Widen::f16: return dot_all<Widen::f16>;
    case Widen::bf16: return dot_all<Widen::bf16>;
    case Widen::i8: return dot_all<Widen::i8>;
    case Widen::u8: return dot_all<Widen::u8>;
    case Widen::i8_pairs: return dot_all<Widen::i8_pairs>;
    case Widen::u8_pairs: return dot_all<Widen::u8_pairs>;
    default: return dot_all<Widen::none>;
  }
}

}  // namespace

void multiply_by_dots(const MatrixProduct& product, std::byte* scratch) {
  const Multiply multiply = product.out.dtype == f32 ? Multiply::floats : Multiply::i16_pairs;
  // With several passes, four columns of `b` must stay in the L1 cache. With one, longer streams are read faster.
  const std::int64_t steps = product.m <= 2 ? 8192 : 1024;
  const std::int64_t block_k = steps * elements_per_word(multiply);
  for (std::int64_t first = 0; first < product.k; first += block_k) {
    MatrixProduct block = product;
    block.narrow({0, product.m}, {first, std::min(block_k, product.k - first)}, {0, product.n});
    const std::int64_t stride = word_row_stride(std::min(steps, block.k));
    widen_rows(block.a, block.m, block.k, multiply, scratch, stride);
    block.a = {scratch, block.out.dtype, stride, word_bytes};
    if (first > 0) block.addend = block.out;
    dot_kernel(widening(block.b.dtype, multiply))(block);
  }
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(multiply_by_dots);

void multiply_by_dots(const MatrixProduct& product, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_by_dots)(product, scratch);
}

}  // namespace tilery::detail
#endif

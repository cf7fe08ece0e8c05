#include "jit/matmul/depthwise_sums.hpp"

#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/matmul/depthwise_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int rows, int vectors, class Tag>
HWY_INLINE void sum_block(Tag tag, const DepthwiseTile& tile, std::int64_t row, std::int64_t column) {
  constexpr int lanes = hn::MaxLanes(Tag());
  const float* a[rows];
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) a[i] = tile.a + (row + i) * tile.a_row + column * tile.a_column;
  const float* b = tile.b + column * tile.b_column;
  const std::int64_t b_row = tile.b_row, sums_row = tile.sums_row;
  hn::Vec<Tag> sums[rows * vectors];
#pragma GCC unroll 16
  for (int i = 0; i < rows * vectors; ++i) sums[i] = hn::Zero(tag);
  for (const std::int64_t *tap = tile.taps, *end = tap + tile.k; tap != end; ++tap, b += b_row) {
#pragma GCC unroll 2
    for (int vector = 0; vector < vectors; ++vector) {
      const auto weights = hn::LoadU(tag, b + vector * lanes);
#pragma GCC unroll 8
      for (int i = 0; i < rows; ++i) {
        auto& sum = sums[i * vectors + vector];
        sum = hn::MulAdd(hn::LoadU(tag, a[i] + *tap + vector * lanes), weights, sum);
      }
    }
  }
  float* const out = tile.sums + row * sums_row + column;
#pragma GCC unroll 16
  for (int i = 0; i < rows * vectors; ++i) hn::StoreU(sums[i], tag, out + i / vectors * sums_row + i % vectors * lanes);
}

/// A last block overlaps the one before it, and stores the same sums again.
template <int rows, int vectors, class Tag>
HWY_NOINLINE void sum_blocks(Tag tag, const DepthwiseTile& tile) {
  constexpr std::int64_t columns = vectors * hn::MaxLanes(Tag());
  for (std::int64_t row = 0; row < tile.m; row += rows) {
    for (std::int64_t column = 0; column < tile.n; column += columns)
      sum_block<rows, vectors>(tag, tile, HWY_MIN(row, tile.m - rows), HWY_MIN(column, tile.n - columns));
  }
}

template <int vectors, int lanes>
bool try_columns(const DepthwiseTile& tile) {
  using Tag = hn::CappedTag<float, lanes>;
  constexpr std::int64_t columns = vectors * hn::MaxLanes(Tag());
  if (tile.n < columns || (columns > 1 && (tile.a_column != 1 || tile.b_column != 1))) return false;
  tile.m >= depthwise_rows ? sum_blocks<depthwise_rows, vectors>(Tag(), tile) : sum_blocks<1, vectors>(Tag(), tile);
  return true;
}

}  // namespace

void sum_depthwise(const DepthwiseTile& tile) {
  if (!try_columns<2, 16>(tile) && !try_columns<1, 8>(tile) && !try_columns<1, 4>(tile)) try_columns<1, 1>(tile);
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {

HWY_EXPORT(sum_depthwise);

void sum_depthwise(const DepthwiseTile& tile) { HWY_DYNAMIC_DISPATCH(sum_depthwise)(tile); }

}  // namespace tilery::detail
#endif

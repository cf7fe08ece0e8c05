#include <algorithm>
#include <array>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/routines/sum_rows.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::routines::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t floats_in_a_line = 16;

struct RowSum {
  const float* const* rows;
  const float* const* next;  ///< The rows of the next sum. The CPU cannot guess them, so they are asked for meanwhile.
  std::int64_t count, width;
  float* result;
};

/// Sums the columns from `first` on, in pieces of so many vectors while there are whole ones. Gives where it stopped.
template <int vectors, class Tag>
HWY_INLINE std::int64_t sum_pieces(Tag tag, const RowSum& sum, std::int64_t first) {
  constexpr std::int64_t lanes = hn::MaxLanes(Tag());
  for (; first + vectors * lanes <= sum.width; first += vectors * lanes) {
    hn::Vec<Tag> totals[vectors];
#pragma GCC unroll 8
    for (int vector = 0; vector < vectors; ++vector) totals[vector] = hn::Zero(tag);
    for (std::int64_t i = 0; i < sum.count; ++i) {
      const float *const piece = sum.rows[i] + first, *const next = sum.next[i] + first;
#pragma GCC unroll 8
      for (int vector = 0; vector < vectors; ++vector) {
        if (vector * lanes % floats_in_a_line == 0) __builtin_prefetch(next + vector * lanes);
        totals[vector] = hn::Add(totals[vector], hn::LoadU(tag, piece + vector * lanes));
      }
    }
#pragma GCC unroll 8
    for (int vector = 0; vector < vectors; ++vector)
      hn::StoreU(totals[vector], tag, sum.result + first + vector * lanes);
  }
  return first;
}

void sum_rows(const float* const* rows, const float* const* next, std::int64_t count, std::int64_t width,
              float* result) {
  const RowSum sum{rows, next, count, width, result};
  const hn::CappedTag<float, 16> whole;
  const std::int64_t done = sum_pieces<1>(whole, sum, sum_pieces<4>(whole, sum, sum_pieces<8>(whole, sum, 0)));
  sum_pieces<1>(hn::CappedTag<float, 1>(), sum, done);
}

}  // namespace
}  // namespace tilery::detail::routines::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail::routines {

HWY_EXPORT(sum_rows);

void sum_picked_rows(const TensorRef& x, const TensorRef& index, const TensorRef& sums, Core& core) {
  const int along = index.rank - 2;
  const std::int64_t count = index.extents[along], width = index.extents[along + 1];
  const std::int64_t index_stride = byte_stride(index, along), row_stride = x.strides[index.rank];
  const std::int64_t parts = sums.extents[along];
  const auto length_of = [&](std::int64_t part) { return std::min(rows_in_a_sum, count - part * rows_in_a_sum); };
  LoopNest nest;
  for (int dim = 0; dim < along; ++dim)
    nest.add(index.extents[dim], {byte_stride(x, dim), byte_stride(index, dim), byte_stride(sums, dim)});
  nest.run(core, count * width * std::int64_t{sizeof(float)}, [&](Core&, const Offsets& start, const Loop& bags) {
    const auto at = [&](const TensorRef& tensor, int operand, std::int64_t bag) {
      return tensor.data + start[operand] + bag * bags.strides[operand];
    };
    const auto find_rows = [&](std::int64_t sum, const float** rows) {
      const auto* const table = reinterpret_cast<const float*>(at(x, 0, sum / parts));
      const std::byte* entry = at(index, 1, sum / parts) + sum % parts * rows_in_a_sum * index_stride;
      const bool is_wide = index.dtype == i64;
      for (std::int64_t left = length_of(sum % parts); left > 0; --left, entry += index_stride) {
        *rows++ = table + row_stride * (is_wide ? load<std::int64_t>(entry) : load<std::int32_t>(entry));
      }
    };
    // What a short last part leaves in a list is only prefetched.
    std::array<std::array<const float*, rows_in_a_sum>, 2> lists;
    find_rows(0, lists[0].data());
    std::copy_n(lists[0].begin(), length_of(0), lists[1].begin());
    for (std::int64_t sum = 0; sum < bags.extent * parts; ++sum) {
      const float **const rows = lists[sum % 2].data(), **const next = lists[1 - sum % 2].data();
      if (sum + 1 < bags.extent * parts) find_rows(sum + 1, next);
      float* const result = reinterpret_cast<float*>(at(sums, 2, sum / parts)) + sum % parts * sums.strides[along];
      HWY_DYNAMIC_DISPATCH(sum_rows)(rows, next, length_of(sum % parts), width, result);
    }
  });
}

}  // namespace tilery::detail::routines
#endif

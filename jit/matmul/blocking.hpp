// Decides how a product is computed and cut up. Only the tiles depend on the core count, and they change no sum.
#pragma once

#include <cstdint>

#include "jit/matmul/matmul.hpp"
#include "jit/matmul/matrix.hpp"
#include "jit/matmul/micro_kernel.hpp"

namespace tilery::detail {

/// Up to so many strips each read and widen `b` themselves. A copy for them to share would cost more.
inline constexpr std::int64_t few_strips = 4;

/// Whether rows that lie so many bytes apart spread over the sets of the L1 cache, and share pages.
constexpr bool rows_stay_in_cache(std::int64_t stride) { return stride < 4096 && stride % 1024 != 0; }

enum class Method {
  panels,
  dots,               ///< Few rows of `a`, against columns of `b` that are contiguous.
  transposed_dots,    ///< Few columns of `b`, against rows of `a` that are contiguous.
  transposed_panels,  ///< Few columns of `b`, against columns of `a` that are contiguous.
};

struct Blocking {
  Method method = Method::panels;
  std::int64_t tile_m = 0, tile_n = 0;  ///< A task's part of the result.
  std::int64_t block_k = 0;             ///< The part of k that is summed in registers, unless there are bursts.
  std::int64_t burst_k = 0;     ///< If not 0, a lone strip crosses all columns of `b` in place for each so many rows.
  std::int64_t group_n = 0;     ///< The columns that stay in cache while all rows of a tile pass by.
  std::int64_t buffered_n = 0;  ///< The most columns of `b` that are copied at once.
  std::int64_t chunk_k = 0;     ///< A task's part of k. Less than k only for a small result.
};

/// `usual`, or its best stand-in for this shape. `packed_n` is the columns of the constant that `b` is a window on, or
/// 0.
[[nodiscard]] MicroKernels& choose_kernels(MicroKernels& usual, const MatrixProduct& product, std::int64_t packed_n);

/// `product` is the first of `matrices`, and `packed` tells whether its `b` is a packed constant.
[[nodiscard]] Blocking choose_blocking(const MatrixProduct& product, std::int64_t matrices, bool packed,
                                       const MatmulType& type, PanelFormat format);

/// Whether there is enough work to pay for the other cores.
[[nodiscard]] bool worth_sharing(const MatrixProduct& product, std::int64_t matrices);

/// Shrinks the tiles until `cores` get even shares, and further where that is cheap.
void share_between_cores(Blocking& blocking, const MatrixProduct& product, std::int64_t matrices, int cores,
                         bool packed, PanelFormat format);

}  // namespace tilery::detail

#include "jit/matmul/blocking.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/matmul/matmul_dots.hpp"
#include "jit/matmul/transposed.hpp"
#include "jit/support/caches.hpp"

namespace tilery::detail {
namespace {

/// The size of the fewest equal pieces, each a multiple of `unit`, that cover `extent` and stay near `limit`.
std::int64_t even_piece(std::int64_t extent, std::int64_t limit, std::int64_t unit) {
  if (extent <= limit) return extent;
  return padded(pieces(extent, pieces(extent, limit)), unit);
}

Method choose_method(const MatrixProduct& product, bool packed) {
  if (product.has_windows()) return Method::panels;
  const bool dequantises = product.offsets.data != nullptr || product.scales.data != nullptr;
  const bool a_is_transposed = product.a.has_adjacent_rows() && !product.a.has_adjacent_columns();
  if (a_is_transposed && is_float(product.a.dtype) && !dequantises && product.n <= 4 * strip_rows &&
      product.m >= 4 * product.n && product.k >= 4 * product.n) {
    return Method::transposed_panels;
  }
  // A dot product ends with a sum across lanes, and with a further step if its last vector is partial. For one column
  // that still costs less than panels, of which it would use a single lane.
  const bool long_enough = product.k >= (product.n == 1 ? 16 : 128) || (product.k >= 32 && product.k % 16 == 0);
  if (!long_enough) return Method::panels;
  const std::int64_t few_columns = product.k >= 256 ? 6 : 4;
  if (product.n <= few_columns && product.m >= product.n && product.a.has_adjacent_columns() && !dequantises) {
    return Method::transposed_dots;
  }
  const std::int64_t few_rows = product.k >= 256 ? max_dot_rows : max_dot_rows / 2;
  return !packed && product.m <= few_rows && product.b.has_adjacent_rows() ? Method::dots : Method::panels;
}

std::int64_t choose_chunk(const MatrixProduct& product, std::int64_t matrices) {
  constexpr std::int64_t most_chunks = 32;
  constexpr std::int64_t least_k = 2048;
  const bool small_result = product.m <= 64 && product.n <= 128 && matrices <= 2;
  if (!small_result || product.k < 2 * least_k) return product.k;
  return even_piece(product.k, std::max(least_k, pieces(product.k, most_chunks)), 256);
}

struct Limits {
  std::int64_t rows, steps, columns, group_bytes;
  std::int64_t burst = 0;
};

Limits cache_limits(const MatrixProduct& product, bool packed, PanelFormat format) {
  const CacheSizes& caches = cache_sizes();
  const bool has_close_rows = rows_stay_in_cache(std::abs(product.b.row_stride));
  if (product.m <= strip_rows) {
    // One strip reads `b` just once. In place, its rows are separate streams, of which the CPU follows only a few.
    if (packed) return {strip_rows, 4096, 512, 8 << 20};
    const bool has_long_bursts = product.n <= 256 || (product.m > 2 && has_close_rows);
    const std::int64_t burst = has_long_bursts ? 32 : (product.m > 4 ? 16 : 8);
    if (product.b.has_adjacent_columns()) {
      return format.group == 1 ? Limits{strip_rows, 256, 16384, 16 << 20, burst}
                               : Limits{strip_rows, burst, 16384, 512 << 10};
    }
  }
  // The first strip waits for `b` in place, which it does least if the strips before have just prefetched it. Small
  // groups make them take turns often, but read `a` more often, so that must stay in the L2 cache.
  const bool has_few_strips = product.m <= few_strips * strip_rows;
  const bool takes_turns = !packed && product.b.has_adjacent_columns() && product.m <= 128;
  if (takes_turns) {
    const bool stays_in_place = has_few_strips && format.group == 1 && has_close_rows;
    const std::int64_t steps = stays_in_place ? 128 : (product.m <= 32 ? 256 : 512);
    return {.rows = 128, .steps = steps, .columns = 512, .group_bytes = caches.l1 / 2};
  }
  // The copy of the windows should stay in the L2 cache, beside a group of `b`.
  if (product.has_windows()) return {.rows = 96, .steps = 512, .columns = 512, .group_bytes = caches.l2 / 4};
  // A narrow result reads `a` just once, and the CPU's prefetcher does best on long rows.
  const bool streams_a =
      product.n <= 16 && product.a.dtype == f32 && product.b.dtype == f32 && product.a.has_adjacent_columns();
  if (streams_a) return {.rows = 288, .steps = 2048, .columns = 512, .group_bytes = caches.l2 / 4};
  const bool widens_often = has_few_strips && product.b.dtype != f32;
  return {.rows = 288, .steps = widens_often ? 256 : 512, .columns = 512, .group_bytes = caches.l2 / 4};
}

void fit_to_caches(Blocking& blocking, const MatrixProduct& product, bool packed, const MatmulType& type,
                   PanelFormat format) {
  Limits limits = cache_limits(product, packed, format);
  // The user's blocks are bounded, so that scratch stays within a few MiB.
  if (type.block_m > 0) limits.rows = std::min<std::int64_t>(type.block_m, 512);
  if (type.block_k > 0) limits.steps = std::min<std::int64_t>(pieces(type.block_k, format.group), 1024);
  if (type.block_n > 0) limits.columns = type.block_n;
  if (type.block_m > 0 || type.block_n > 0) limits.columns = std::min<std::int64_t>(limits.columns, 1024);

  blocking.tile_m = even_piece(product.m, limits.rows, type.block_m > 0 ? 1 : strip_rows);
  blocking.tile_n = even_piece(product.n, limits.columns, format.columns);
  blocking.block_k = even_piece(blocking.chunk_k, limits.steps * format.group, 4 * format.group);
  const std::int64_t panel_bytes =
      std::max(format.steps(blocking.block_k), std::int64_t{1}) * format.columns * word_bytes;
  std::int64_t panels = format.panels(blocking.tile_n);
  if (panels * panel_bytes > limits.group_bytes)
    panels = even_piece(panels, std::max(limits.group_bytes / panel_bytes, std::int64_t{1}), 1);
  blocking.group_n = panels * format.columns;
  blocking.burst_k = limits.burst;
  blocking.buffered_n = product.m <= strip_rows && (packed || limits.burst > 0) ? format.columns : blocking.group_n;
}

/// More tiles let a faster core take over from a slower one. Fewer columns cost little while `a` is read in place, and
/// fewer rows while `b` is packed.
void cut_finer(Blocking& blocking, const MatrixProduct& product, std::int64_t tiles, bool packed, PanelFormat format) {
  constexpr std::int64_t least_products = 2 << 20;  // Some 20 µs of work in f32.
  const auto wants_more = [&] {
    return pieces(product.m, blocking.tile_m) * pieces(product.n, blocking.tile_n) < tiles &&
           blocking.tile_m * blocking.tile_n * blocking.chunk_k >= least_products;
  };
  while (product.reads_a_in_place() && blocking.tile_n >= 128 && blocking.tile_m >= 32 && wants_more())
    blocking.tile_n = padded(pieces(blocking.tile_n, 2), format.columns);
  while (packed && blocking.tile_m >= 96 && wants_more())
    blocking.tile_m = padded(pieces(blocking.tile_m, 2), strip_rows);
}

}  // namespace

MicroKernels& choose_kernels(MicroKernels& usual, const MatrixProduct& product, std::int64_t packed_n) {
  if (packed_n > 0) return usual.best_for(packed_n, /*is_read_once=*/false);  // So that all windows share one copy.
  if (choose_method(product, /*packed=*/false) == Method::transposed_panels)
    return usual.best_for(product.m, product.n <= strip_rows);
  return usual.best_for(product.n, product.m <= strip_rows && product.b.has_adjacent_columns());
}

Blocking choose_blocking(const MatrixProduct& product, std::int64_t matrices, bool packed, const MatmulType& type,
                         PanelFormat format) {
  Blocking blocking{.method = choose_method(product, packed), .chunk_k = choose_chunk(product, matrices)};
  if (blocking.method == Method::panels) {
    fit_to_caches(blocking, product, packed, type, format);
  } else if (blocking.method == Method::transposed_panels) {
    fit_to_caches(blocking, transposed(product), /*packed=*/false, {}, format);
    std::swap(blocking.tile_m, blocking.tile_n);
  } else {
    constexpr std::int64_t dots_per_tile = 1024;
    blocking.tile_m = std::min(product.m, dots_per_tile);
    blocking.tile_n = std::min(product.n, dots_per_tile);
  }
  return blocking;
}

bool worth_sharing(const MatrixProduct& product, std::int64_t matrices) {
  // Short extents cost about as much as 8 or 16 would. The bound is some 5 µs of work.
  const auto at_least = [](std::int64_t extent, std::int64_t least) {
    return static_cast<double>(std::max(extent, least));
  };
  return at_least(matrices, 1) * at_least(product.m, 4) * at_least(product.k, 8) * at_least(product.n, 8) >= 250e3;
}

void share_between_cores(Blocking& blocking, const MatrixProduct& product, std::int64_t matrices, int cores,
                         bool packed, PanelFormat format) {
  const std::int64_t copies = matrices * std::max(pieces(product.k, blocking.chunk_k), std::int64_t{1});
  std::int64_t down = pieces(product.m, blocking.tile_m);
  std::int64_t across = pieces(product.n, blocking.tile_n);
  // Rows that dots hold in registers stay together, since their count sets the order of the additions.
  const std::int64_t most_down = blocking.method == Method::dots ? down : pieces(product.m, 2 * strip_rows);
  const std::int64_t most_across =
      blocking.method >= Method::transposed_dots ? across : pieces(product.n, format.columns);
  const std::int64_t row_unit = blocking.method == Method::transposed_panels ? format.columns : strip_rows;
  const auto balanced = [&](std::int64_t tasks) { return tasks % cores == 0 || tasks >= std::int64_t{16} * cores; };
  while (!balanced(copies * down * across) && (down < most_down || across < most_across)) {
    // Cutting rows makes each tile read all of its columns of `b` again, which costs more than reading `a` again.
    // But cores that write parts of the same rows take cache lines from each other.
    const bool prefers_rows = 2 * blocking.tile_m > blocking.tile_n || product.k * product.n <= 16 << 10;
    const bool cut_rows = across >= most_across || (down < most_down && prefers_rows);
    if (cut_rows) {
      blocking.tile_m = padded(pieces(product.m, ++down), row_unit);
    } else {
      blocking.tile_n = padded(pieces(product.n, ++across), format.columns);
    }
  }
  if (blocking.method == Method::panels)
    cut_finer(blocking, product, pieces(std::int64_t{8} * cores, copies), packed, format);
}

}  // namespace tilery::detail

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"
#include "jit/support/prefetch_lines.hpp"

namespace tilery::detail::routines {
namespace {

// The last two give a tile's place in its plane, in elements. Rows are those of `y`.
enum TransposeOperand : std::size_t { matrix_operand, transposed_operand, row_operand, column_operand };

// Both sides of a tile stay in the first two caches.
constexpr std::int64_t tile_edge = 64;

// Every 64-bit CPU has 16-byte shuffles, and memory bounds this routine before wider ones would pay.
constexpr int vector_bytes = 16;

template <int first, class Vector, int... lane>
Vector interleave(Vector a, Vector b, std::integer_sequence<int, lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * static_cast<int>(sizeof...(lane)))...);
}

// Each round rotates the bits of an element's (vector, lane) address by one, so log2(lanes) rounds swap the two.
template <class T>
void transpose_block(const std::byte* x, std::int64_t x_stride, std::byte* y, std::int64_t y_stride) {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  constexpr int lanes = vector_bytes / sizeof(T);
  constexpr std::make_integer_sequence<int, lanes> each_lane;
  Vector block[2][lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) block[0][i] = load<Vector>(x + i * x_stride);
  constexpr int rounds = std::countr_zero(unsigned{lanes});
#pragma GCC unroll 4
  for (int round = 0; round < rounds; ++round) {
    const auto& from = block[round % 2];
    auto& to = block[1 - round % 2];
#pragma GCC unroll 8
    for (int i = 0; i < lanes / 2; ++i) {
      to[2 * i] = interleave<0>(from[i], from[i + lanes / 2], each_lane);
      to[2 * i + 1] = interleave<lanes / 2>(from[i], from[i + lanes / 2], each_lane);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) store(y + i * y_stride, block[rounds % 2][i]);
}

template <class T>
void copy_tile(const std::byte* x, std::byte* y, Loop rows, Loop columns) {
  constexpr std::int64_t lanes = vector_bytes / sizeof(T);
  const auto x_at = [&](std::int64_t row, std::int64_t column) {
    return x + row * rows.strides[matrix_operand] + column * columns.strides[matrix_operand];
  };
  const auto y_at = [&](std::int64_t row, std::int64_t column) {
    return y + row * rows.strides[transposed_operand] + column * columns.strides[transposed_operand];
  };
  const bool dense = rows.strides[matrix_operand] == sizeof(T) && columns.strides[transposed_operand] == sizeof(T);
  const std::int64_t block_rows = dense ? rows.extent / lanes * lanes : 0;
  const std::int64_t block_columns = columns.extent / lanes * lanes;
  // Lines a multiple of 1 KiB apart evict one another before they are used up, so they are first read whole.
  alignas(64) std::byte staged[tile_edge][tile_edge * sizeof(T)];
  if (block_rows == tile_edge && columns.strides[matrix_operand] % 1024 == 0) {
    for (std::int64_t column = 0; column < columns.extent; ++column) {
      std::memcpy(staged[column], x_at(0, column), sizeof staged[column]);
    }
    x = &staged[0][0];
    columns.strides[matrix_operand] = sizeof staged[0];
  }
  if (block_rows > 0) {
    prefetch_lines(reinterpret_cast<std::uintptr_t>(x), columns.extent, columns.strides[matrix_operand],
                   rows.extent * sizeof(T));
    prefetch_lines(reinterpret_cast<std::uintptr_t>(y), rows.extent, rows.strides[transposed_operand],
                   columns.extent * sizeof(T));
  }
  for (std::int64_t row = 0; row < block_rows; row += lanes) {
    for (std::int64_t column = 0; column < block_columns; column += lanes) {
      transpose_block<T>(x_at(row, column), columns.strides[matrix_operand], y_at(row, column),
                         rows.strides[transposed_operand]);
    }
  }
  for (std::int64_t column = block_columns; column < columns.extent; ++column) {
    copy_line<T>(y_at(0, column), rows.strides[transposed_operand], x_at(0, column), rows.strides[matrix_operand],
                 block_rows);
  }
  for (std::int64_t row = block_rows; row < rows.extent; ++row) {
    copy_line<T>(y_at(row, 0), columns.strides[transposed_operand], x_at(row, 0), columns.strides[matrix_operand],
                 columns.extent);
  }
}

// The dim along which the elements lie closest, other than `except`; -1 if there is none.
int densest_dim(const TensorRef& tensor, int except) {
  int densest = -1;
  for (int dim = 0; dim < tensor.rank; ++dim) {
    if (dim == except || tensor.extents[dim] == 1 || tensor.strides[dim] == 0) continue;
    if (densest < 0 || std::abs(tensor.strides[dim]) <= std::abs(tensor.strides[densest])) densest = dim;
  }
  return densest;
}

template <class T>
void copy_by_tiles(const TensorRef& x, const TensorRef& y, Core& core) {
  const auto loop_over = [&](int dim) {
    return dim < 0 ? Loop{1, {}, false} : Loop{x.extents[dim], {byte_stride(x, dim), byte_stride(y, dim)}, false};
  };
  const int column_dim = densest_dim(y, -1);
  const int row_dim = densest_dim(x, column_dim);
  const Loop rows = loop_over(row_dim);
  const Loop columns = loop_over(column_dim);

  LoopNest nest;
  for (int dim = 0; dim < x.rank; ++dim) {
    if (dim != row_dim && dim != column_dim) nest.add(x.extents[dim], loop_over(dim).strides);
  }
  const auto add_tiles = [&nest](const Loop& loop, TransposeOperand place) {
    Offsets strides{loop.strides[matrix_operand] * tile_edge, loop.strides[transposed_operand] * tile_edge};
    strides[place] = tile_edge;
    nest.add((loop.extent + tile_edge - 1) / tile_edge, strides);
  };
  add_tiles(rows, row_operand);
  add_tiles(columns, column_operand);

  const std::int64_t cost =
      2 * std::min(rows.extent, tile_edge) * std::min(columns.extent, tile_edge) * size_of(x.dtype);
  nest.run(core, cost, [&](Core&, const Offsets& start, const Loop& tiles) {
    for (std::int64_t tile = 0; tile < tiles.extent; ++tile) {
      const auto at = [&](TransposeOperand operand) { return start[operand] + tile * tiles.strides[operand]; };
      copy_tile<T>(x.data + at(matrix_operand), y.data + at(transposed_operand),
                   {std::min(tile_edge, rows.extent - at(row_operand)), rows.strides, false},
                   {std::min(tile_edge, columns.extent - at(column_operand)), columns.strides, false});
    }
  });
}

}  // namespace

void transpose_copy(const TensorRef& x, const TensorRef& y, Core& core) {
  with_bits_of(x.dtype, [&](auto bits) { copy_by_tiles<decltype(bits)>(x, y, core); });
}

}  // namespace tilery::detail::routines

#include "jit/matmul/pack.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace tilery::detail {
namespace {

/// The columns that are copied at once. With a fixed count, the compiler turns the loops into vector shuffles.
constexpr int run = 16;

template <class T, int group>
void interleave_run(const std::byte* rows, std::int64_t row_stride, T* step) {
  std::array<std::array<T, run>, group> loaded;
  std::array<T, std::size_t{run} * group> mixed;
#pragma GCC unroll 4
  for (int row = 0; row < group; ++row) std::memcpy(&loaded[row], rows + row * row_stride, sizeof loaded[row]);
  for (int column = 0; column < run; ++column) {
#pragma GCC unroll 4
    for (int row = 0; row < group; ++row) mixed[column * group + row] = loaded[row][column];
  }
  std::memcpy(step, &mixed, sizeof mixed);
}

template <class T, int group>
void pack_panel(const Matrix b, std::int64_t k, std::int64_t n, std::int64_t width, T* panel) {
  if (n < width || k % group != 0) std::memset(panel, 0, padded(k, group) * width * sizeof(T));
  const std::int64_t run_rows = k - k % group;
  const std::int64_t run_columns = b.has_adjacent_columns() ? n - n % run : 0;
  for (std::int64_t column = 0; column < run_columns; column += run) {
    for (std::int64_t row = 0; row < run_rows; row += group) {
      interleave_run<T, group>(b.at(row, column), b.row_stride, panel + row * width + column * group);
    }
  }
  for (std::int64_t column = run_rows == k ? run_columns : 0; column < n; ++column) {
    for (std::int64_t row = column < run_columns ? run_rows : 0; row < k; ++row) {
      T* place = panel + (row - row % group) * width + column * group + row % group;
      std::memcpy(place, b.at(row, column), sizeof(T));
    }
  }
}

template <class T, int group>
void pack_all(const Matrix& b, std::int64_t k, std::int64_t n, std::int64_t width, std::byte* panels,
              std::int64_t panel_stride) {
  for (std::int64_t column = 0; column < n; column += width, panels += panel_stride) {
    pack_panel<T, group>(b.from(0, column), k, std::min(width, n - column), width, reinterpret_cast<T*>(panels));
  }
}

auto packer(int element_bytes, std::int64_t group) {
  if (element_bytes == 4) return pack_all<std::uint32_t, 1>;
  if (element_bytes == 2) return group == 1 ? pack_all<std::uint16_t, 1> : pack_all<std::uint16_t, 2>;
  if (group == 1) return pack_all<std::uint8_t, 1>;
  return group == 2 ? pack_all<std::uint8_t, 2> : pack_all<std::uint8_t, 4>;
}

}  // namespace

void pack_panels(const Matrix& b, std::int64_t k, std::int64_t n, PanelFormat format, std::byte* panels,
                 std::int64_t panel_stride) {
  if (format.group == 4 && k % 4 == 0 && b.has_adjacent_rows()) {  // The four bytes of a step move as one word.
    return pack_all<std::uint32_t, 1>({b.data, i32, word_bytes, b.column_stride}, k / 4, n, format.columns, panels,
                                      panel_stride);
  }
  packer(size_of(b.dtype), format.group)(b, k, n, format.columns, panels, panel_stride);
}

}  // namespace tilery::detail

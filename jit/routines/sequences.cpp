#include <algorithm>
#include <cstdlib>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"

namespace tilery::detail::routines {
namespace {

enum SequenceOperand : std::size_t { x_operand, y_operand };

// The work of an addition and its conversions, as bytes copied.
constexpr std::int64_t cost_of_an_element = 16;

/// Wider rows are cut, so that their running sums stay in the first cache.
constexpr std::int64_t most_sums = 1024;

// Each group of four is summed apart, so that the running sum waits for one addition and not for four.
template <class T, class Sum>
void scan_line(const std::byte* x, std::byte* y, Loop along) {
  const std::int64_t x_stride = along.strides[x_operand], y_stride = along.strides[y_operand];
  Sum before = 0;
  std::int64_t left = along.extent;
  for (; left >= 4; left -= 4, x += 4 * x_stride, y += 4 * y_stride) {
    Sum within = load<T>(x);
    store(y, static_cast<T>(before + within));
#pragma GCC unroll 3
    for (int i = 1; i < 4; ++i) {
      within += load<T>(x + i * x_stride);
      store(y + i * y_stride, static_cast<T>(before + within));
    }
    before += within;
  }
  for (std::int64_t i = 0; i < left; ++i) store(y + i * y_stride, static_cast<T>(before += load<T>(x + i * x_stride)));
}

/// For lines that lie side by side: all advance together, which reads and writes memory in order.
template <class T, class Sum>
void scan_across(const std::byte* x, std::byte* y, Loop across, Loop along) {
  using Elements [[gnu::vector_size(2 * sizeof(T))]] = T;
  using Sums [[gnu::vector_size(2 * sizeof(Sum))]] = Sum;
  std::array<Sum, most_sums> sums;
  std::fill_n(sums.begin(), across.extent, 0);
  const bool is_dense = across.strides[x_operand] == sizeof(T) && across.strides[y_operand] == sizeof(T);
  const std::int64_t paired = is_dense ? across.extent & -2 : 0;
  for (std::int64_t step = 0; step < along.extent; ++step) {
    const std::byte* const from = x + step * along.strides[x_operand];
    std::byte* const to = y + step * along.strides[y_operand];
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < paired; i += 2) {
      auto* const place = reinterpret_cast<std::byte*>(&sums[i]);
      const Sums pair = load<Sums>(place) + __builtin_convertvector(load<Elements>(from + i * sizeof(T)), Sums);
      store(place, pair);
      store(to + i * sizeof(T), __builtin_convertvector(pair, Elements));
    }
    for (std::int64_t i = paired; i < across.extent; ++i) {
      sums[i] += load<T>(from + i * across.strides[x_operand]);
      store(to + i * across.strides[y_operand], static_cast<T>(sums[i]));
    }
  }
}

template <class T, class Sum>
void scan(const TensorRef& x, int dim, const TensorRef& y, Core& core) {
  const Loop along{x.extents[dim], {byte_stride(x, dim), byte_stride(y, dim)}, true};
  if (along.extent == 0) return;
  LoopNest nest;
  for (int d = 0; d < x.rank; ++d) {
    if (d != dim) nest.add(x.extents[d], {byte_stride(x, d), byte_stride(y, d)});
  }
  nest.run(core, along.extent * cost_of_an_element, [&](Core&, const Offsets& start, const Loop& line) {
    // The two round differently, so the choice must not depend on how the cores share the lines.
    const bool is_across =
        line.strides[y_operand] != 0 && std::abs(line.strides[y_operand]) < std::abs(along.strides[y_operand]);
    for (std::int64_t done = 0; done < line.extent; done += is_across ? most_sums : 1) {
      const std::byte* const from = x.data + start[x_operand] + done * line.strides[x_operand];
      std::byte* const to = y.data + start[y_operand] + done * line.strides[y_operand];
      if (is_across) {
        scan_across<T, Sum>(from, to, {std::min(most_sums, line.extent - done), line.strides, false}, along);
      } else {
        scan_line<T, Sum>(from, to, along);
      }
    }
  });
}

}  // namespace

void running_sum(const TensorRef& x, int dim, const TensorRef& y, Core& core) {
  if (x.dtype == f32) return scan<float, double>(x, dim, y, core);
  scan<std::uint64_t, std::uint64_t>(x, dim, y, core);
}

void arange(double start, double step, const TensorRef& y, Core& core) {
  LoopNest nest;
  nest.add(y.extents[0], {1});
  nest.run(core, cost_of_an_element, [&](Core&, const Offsets& first, const Loop& line) {
    const std::int64_t stride = byte_stride(y, 0);
    for (std::int64_t i = first[0]; i < first[0] + line.extent; ++i) {
      store(y.data + i * stride, static_cast<float>(start + static_cast<double>(i) * step));
    }
  });
}

}  // namespace tilery::detail::routines

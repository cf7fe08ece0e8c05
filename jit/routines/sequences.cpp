#include <cstdlib>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"

namespace tilery::detail::routines {
namespace {

enum SequenceOperand : std::size_t { x_operand, y_operand };

// The work of a dependent addition and its conversions, as bytes copied.
constexpr std::int64_t cost_of_an_element = 16;

// Several running sums advance together. That hides the latency of each, and across columns it uses whole cache lines.
template <class T, class Sum, int width>
void scan_together(const std::byte* x, std::byte* y, Loop across, Loop along) {
  std::array<Sum, width> sums{};
  for (std::int64_t i = 0; i < along.extent; ++i) {
#pragma GCC unroll 16
    for (int lane = 0; lane < width; ++lane) {
      sums[lane] += load<T>(x + i * along.strides[x_operand] + lane * across.strides[x_operand]);
      store(y + i * along.strides[y_operand] + lane * across.strides[y_operand], static_cast<T>(sums[lane]));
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
    std::int64_t done = 0;
    const auto scan_groups = [&](int width, auto scan_group) {
      for (; done + width <= line.extent; done += width) {
        scan_group(x.data + start[x_operand] + done * line.strides[x_operand],
                   y.data + start[y_operand] + done * line.strides[y_operand], line, along);
      }
    };
    if (std::abs(line.strides[y_operand]) < std::abs(along.strides[y_operand]))
      scan_groups(16, scan_together<T, Sum, 16>);
    scan_groups(2, scan_together<T, Sum, 2>);
    scan_groups(1, scan_together<T, Sum, 1>);
  });
}

}  // namespace

void cumsum(const TensorRef& x, int dim, const TensorRef& y, Core& core) {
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

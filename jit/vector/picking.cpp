#include "jit/vector/picking.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "jit/routines/routines.hpp"
#include "jit/support/memory_pool.hpp"
#include "jit/support/small_buffer.hpp"
#include "jit/vector/drivers.hpp"

namespace tilery::detail {
namespace {

using PerDim = std::array<std::int64_t, max_step_rank>;

/// How the dims of a call are cut into blocks, and how a block's copy is laid out.
struct PickedBlocks {
  PickedBlocks(const PickingKernel& step, const TensorRef& shape) {
    constexpr std::int64_t usual_bytes = 16 << 10, lanes_at_least = 64;
    const int columns = shape.rank - 1, rows = columns - 1;
    const bool is_along_columns = step.copy == PickingKernel::Copy::along_columns;
    std::int64_t room = usual_bytes / step.element_bytes[step.table];
    const auto cut = [&](int dim, std::int64_t least) {
      const std::int64_t extent = shape.extents[dim], fit = std::max(room, least);
      sizes[dim] = std::max<std::int64_t>(fit >= extent           ? extent
                                          : fit >= lanes_at_least ? fit & -lanes_at_least
                                                                  : fit,
                                          1);
      counts[dim] = lanes::divide_up(extent, sizes[dim]);
      count *= counts[dim];
      room /= sizes[dim];
    };
    if (!is_along_columns) room /= lanes_at_least;
    cut(columns, step.reduces ? shape.extents[columns] : 1);
    if (!is_along_columns) room *= lanes_at_least;
    for (int dim = rows; dim >= 0; --dim) cut(dim, dim == rows && !is_along_columns ? lanes_at_least : 1);

    const auto place = [&](int dim) { strides[dim] = std::exchange(elements, elements * sizes[dim]); };
    if (is_along_columns) place(columns);
    place(rows);
    if (step.copy == PickingKernel::Copy::along_rows) place(columns);
    for (int dim = rows - 1; dim >= 0; --dim) place(dim);
  }

  /// Narrows a tensor to a block.
  void narrow(TensorRef& tensor, int rank, int element_bytes, const PerDim& starts) const {
    auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
    for (int dim = 0; dim < rank; ++dim) {
      address += static_cast<std::uintptr_t>(starts[dim]) * tensor.strides[dim] * element_bytes;
      tensor.extents[dim] = std::min(sizes[dim], tensor.extents[dim] - starts[dim]);
    }
    tensor.data = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  PerDim sizes{}, counts{}, strides{};
  std::int64_t count = 1, elements = 1;
};

/// The routine copies along the last dim, which should be that of the adjacent elements.
void copy_picked(const PickingKernel& step, TensorRef table, TensorRef index, TensorRef copy, Core& core) {
  const int columns = index.rank - 1;
  const PickingKernel::Copy way = step.copy;
  if (way == PickingKernel::Copy::one_for_each_row) index.extents[columns] = 1;
  for (TensorRef* tensor : {&table, &index, &copy}) {
    if (way == PickingKernel::Copy::along_columns) break;
    std::swap(tensor->extents[columns], tensor->extents[columns - 1]);
    std::swap(tensor->strides[columns], tensor->strides[columns - 1]);
  }
  if (step.takes_partial_sums) return routines::sum_picked_rows(table, index, copy, core);
  routines::gather(table, index.rank, index, copy, core);
}

}  // namespace

void PickingKernel::run(std::span<const TensorRef> operands, const TensorRef& index, Core& core) const {
  const int rank = index.rank;
  if (std::count(index.extents.begin(), index.extents.begin() + rank - (reduces ? 1 : 0), 0) > 0) return;
  TensorRef shape = index;
  if (takes_partial_sums) shape.extents[rank - 1] = lanes::divide_up(index.extents[rank - 1], routines::rows_in_a_sum);
  const PickedBlocks blocks(*this, shape);
  const auto run_blocks = [&](Core& worker, std::int64_t begin, std::int64_t end) {
    const PooledBlock memory(blocks.elements * element_bytes[table]);
    const SmallBuffer<TensorRef, 12> parts(operands.size());
    for (std::int64_t block = begin; block < end; ++block) {
      PerDim starts;
      for (std::int64_t dim = rank - 1, rest = block; dim >= 0; rest /= blocks.counts[dim--]) {
        starts[dim] = rest % blocks.counts[dim] * blocks.sizes[dim];
      }
      for (std::size_t i = 0; i < operands.size(); ++i) {
        parts[i] = operands[i];
        parts[i].extents[rank - 1] = shape.extents[rank - 1];
        blocks.narrow(parts[i], rank, element_bytes[i], starts);
      }
      TensorRef picks = shape;
      blocks.narrow(picks, rank, size_of(index.dtype), starts);
      const TensorRef picked{memory.data(), parts[table].dtype, rank, picks.extents, blocks.strides};
      if (takes_partial_sums) picks.extents[rank - 1] = index.extents[rank - 1];
      copy_picked(*this, std::exchange(parts[table], picked), picks, picked, worker);
      kernel->run({parts.data(), operands.size()}, worker);
    }
  };
  constexpr lanes::Grain grain{.elements = 1 << 14, .is_exact = false};
  const std::int64_t tasks = lanes::task_count(blocks.count, index.size(), grain, core);
  tasks == 1 ? run_blocks(core, 0, blocks.count) : lanes::share_units(core, blocks.count, tasks, run_blocks);
}

}  // namespace tilery::detail

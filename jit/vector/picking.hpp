// A vector step of which one operand is picked by an index. Block by block, the picked elements are copied to memory
// that stays in cache, and the step's code reads them there.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "jit/vector/kernel.hpp"

namespace tilery::detail {

struct PickingKernel {
  /// Which way the copied elements are adjacent.
  enum class Copy { along_columns, along_rows, one_for_each_row };

  /// The operands are the kernel's, and `index` has their extents. That at `table` has the picked dim as a further one.
  /// An index that is out of range throws. The blocks follow from the extents alone.
  void run(std::span<const TensorRef> operands, const TensorRef& index, Core& core) const;

  std::shared_ptr<const VectorKernel> kernel{};
  std::vector<int> element_bytes{};  ///< Of each operand.
  std::size_t table = 0;
  Copy copy = Copy::along_columns;
  bool reduces = false;
  /// The kernel only sums whole f32 rows of the table, and no other operand varies along its columns. So it can be
  /// given a few partial sums in place of the rows.
  bool takes_partial_sums = false;
};

}  // namespace tilery::detail

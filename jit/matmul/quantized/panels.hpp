// The two kinds of `b` that a tile reads, one panel and one range of k at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/matmul/quantized/tile.hpp"

namespace tilery::detail::quantized {

using Depth = MatrixProduct::Range;

/// Blocks of a format. What these functions give lasts until the next call, since a variable is packed on the way.
class BlockPanels {
 public:
  [[nodiscard]] static std::int64_t scratch_bytes(const Tile& tile, const Means& means, std::int64_t most_depth);
  BlockPanels(const Tile& tile, const Means& means, std::byte* scratch)
      : tile_(tile), means_(means), staged_(scratch) {}

  [[nodiscard]] PackedBlocks operator()(std::int64_t panel, Depth depth) const;

 private:
  const Tile& tile_;
  const Means& means_;
  std::byte* staged_;
};

/// Bytes with a scale for each group. Likewise.
class GroupPanels {
 public:
  [[nodiscard]] static std::int64_t scratch_bytes(const Tile& tile, const Means& means, std::int64_t most_depth);
  GroupPanels(const Tile& tile, const Means& means, std::byte* scratch)
      : tile_(tile), grouping_(means.grouping), scratch_(scratch) {}

  [[nodiscard]] ScaledBytes operator()(std::int64_t panel, Depth depth) const;

 private:
  const Tile& tile_;
  const Grouping& grouping_;
  std::byte* scratch_;
};

}  // namespace tilery::detail::quantized

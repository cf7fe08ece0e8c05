#pragma once

#include <vector>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Whether values are still needed, during a walk that calls `advance` for each node and then for each tensor yield of
/// a block, with a node's blocks right after it. It is only asked about values of the block at hand.
class Liveness {
 public:
  explicit Liveness(const Graph& graph);

  void advance() { ++now_; }

  /// Whether the present node or a later one reads it.
  [[nodiscard]] bool is_live(ValueId id) const { return last_use_[static_cast<std::size_t>(id)] >= now_; }
  [[nodiscard]] bool is_needed_later(ValueId id) const { return last_use_[static_cast<std::size_t>(id)] > now_; }
  [[nodiscard]] int use_count(ValueId id) const { return use_counts_[static_cast<std::size_t>(id)]; }

 private:
  void visit(const Block& block);

  std::vector<int> last_use_, use_counts_;
  int now_ = 0;
};

}  // namespace tilery::detail

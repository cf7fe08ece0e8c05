#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "jit/support/function_ref.hpp"
#include "runtime/device/index_ranges.hpp"
#include "runtime/device/job.hpp"

namespace tilery::detail {

/// The nodes of an acyclic graph, each run once its predecessors are done. The core that finishes a node goes on with
/// the first successor that this frees, whose input is in its cache, and queues the others.
class GraphJob final : public Job {
 public:
  GraphJob(std::span<const std::vector<int>> successors, std::span<const int> predecessor_counts,
           FunctionRef<void(DeviceCore&, int)> run_node, int core_count);

  void work(DeviceCore& core) override;
  [[nodiscard]] int backlog(int lane, int enough) override;

 private:
  static constexpr int none = -1;

  // Three arrays in one allocation.
  struct Entry {
    std::atomic<int> finished_predecessors = 0;
    std::atomic<int> queued = none;  // The node at this position of the queue. No node is queued twice.
    int root = none;                 // The root with this number.
  };

  void cancel() override {}  // `work` looks at `failed()` before each node.
  [[nodiscard]] int claim(IndexRanges::Cursor& cursor);
  [[nodiscard]] int release_successors(int node);

  std::span<const std::vector<int>> successors_;
  std::span<const int> predecessor_counts_;
  FunctionRef<void(DeviceCore&, int)> run_node_;
  std::vector<Entry> entries_;
  alignas(apart_bytes) std::atomic<int> queue_head_ = 0;
  std::atomic<int> queue_tail_ = 0;
  IndexRanges roots_;
};

}  // namespace tilery::detail

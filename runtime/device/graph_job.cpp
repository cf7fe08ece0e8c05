#include "runtime/device/graph_job.hpp"

#include <algorithm>

#include "runtime/device/board.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::detail {

GraphJob::GraphJob(std::span<const std::vector<int>> successors, std::span<const int> predecessor_counts,
                   FunctionRef<void(DeviceCore&, int)> run_node, int core_count)
    : successors_(successors),
      predecessor_counts_(predecessor_counts),
      run_node_(run_node),
      entries_(successors.size()),
      roots_(std::count(predecessor_counts.begin(), predecessor_counts.end(), 0), core_count) {
  has_like_tasks = false;
  int roots = 0;
  for (int node = 0; node < std::ssize(entries_); ++node) {
    if (predecessor_counts[node] == 0) entries_[roots++].root = node;
  }
}

void GraphJob::work(DeviceCore& core) {
  IndexRanges::Cursor cursor = roots_.start(core.lane());
  for (int node = claim(cursor); node != none && !failed();) {
    run_node_(core, node);
    node = release_successors(node);
    if (node == none) node = claim(cursor);
  }
}

int GraphJob::backlog(int lane, int enough) {
  const int queued = queue_tail_.load(std::memory_order_relaxed) - queue_head_.load(std::memory_order_relaxed);
  return std::min(std::max(queued, 0) + roots_.unclaimed(lane, enough), enough);
}

int GraphJob::claim(IndexRanges::Cursor& cursor) {
  // The head stays within the entries, since a graph has a root and roots are not queued.
  for (int head = queue_head_;;) {
    const int node = entries_[head].queued;
    if (node == none) break;
    if (queue_head_.compare_exchange_weak(head, head + 1)) return node;
  }
  const std::optional<std::int64_t> number = roots_.claim(cursor);
  return number ? entries_[*number].root : none;
}

int GraphJob::release_successors(int node) {
  int kept = none;
  int queued = 0;
  for (const int successor : successors_[node]) {
    const int needed = predecessor_counts_[successor];
    if (needed > 1 && ++entries_[successor].finished_predecessors < needed) continue;
    if (kept == none) {
      kept = successor;
    } else {
      entries_[queue_tail_++].queued = successor;
      ++queued;
    }
  }
  if (queued > 0) board->announce_more_work(*this, queued);
  return kept;
}

}  // namespace tilery::detail

// Notices the two ways to misuse a constant.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "dsl/graph.hpp"
#include "runtime/kernel/weights.hpp"
#include "runtime/options/settings.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

/// Throws if the host has changed a constant that something was derived from, and has not said so. What was derived is
/// dropped, so the next launch is right.
void require_unchanged_weights(const Graph& graph, ArgumentSpan args, Core& core);

/// The first constant that a launch had to prepare.
struct NewWeight {
  std::size_t parameter = 0;
  std::shared_ptr<const Weight> weight{};  ///< Null if there was none.
};

/// Warns once if a kernel's constants keep being thrown away and packed anew. Safe to use from many threads.
class RepackWatch {
 public:
  void note_launch(const NewWeight& made, const Graph& graph, const Settings& settings);

 private:
  std::weak_ptr<const Weight> latest_;
  std::atomic<int> suspicion_ = 0;
  bool has_warned_ = false;
};

}  // namespace tilery::detail

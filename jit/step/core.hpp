#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/support/function_ref.hpp"

namespace tilery::detail {

/// A core's two scratch buffers: one that a step fills for all of its tasks, and one for the task at hand.
enum class Scratch { shared, task };

/// The core that runs a step, and its way to the other cores. The runtime's device implements it.
/// A step's result must not depend on `available()`, nor on which core runs which task.
class Core {
 public:
  virtual ~Core() = default;

  /// This core plus those that are idle now. 1 inside a parallel loop that keeps all of them busy.
  [[nodiscard]] virtual int available() const = 0;

  /// Runs `task(core, index)` for each index in [0, count), here and on idle cores, and waits. It costs about 0.5 µs
  /// when another core joins. The first exception cancels the tasks not yet begun and comes out of this call.
  virtual void for_each(std::int64_t count, FunctionRef<void(Core&, std::int64_t)> task) = 0;

  /// At least `bytes` of this core's memory, aligned to 64. Valid until the next request for the same buffer.
  [[nodiscard]] virtual std::byte* scratch(Scratch buffer, std::size_t bytes) = 0;
};

}  // namespace tilery::detail

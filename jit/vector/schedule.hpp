#pragma once

#include <vector>

#include "jit/vector/dataflow.hpp"

namespace tilery::detail::lanes {

/// The choices that a step's code depends on, beyond its program.
struct Layout {
  bool lanes_along_rows = false;
  bool keeps_values = false;    ///< A costly value waits in scratch for later sweeps, and is not computed again.
  bool bypasses_cache = false;  ///< Outputs go straight to memory. Each of their rows is aligned to 64.
  bool is_large = false;        ///< The operands may well lie beyond the second cache.
  int usual_columns = 0;        ///< Most calls have so many, if it is not 0.
  bool is_recurrence = false;   ///< The rows run in order, so one may load what the one before has stored.
};

/// One loop over a block of rows: a sweep over its elements, or work that is done once for each row.
struct Stage {
  bool is_sweep = false;
  std::vector<int> inputs{};    ///< Nodes that are read from scratch.
  std::vector<int> computed{};  ///< In ascending order, with the stores and reductions.
  std::vector<int> saved{};     ///< Those that are written to scratch, but for the reductions.
};

/// A slot of scratch holds a word for each row of the block, or for each element.
struct Slots {
  int low = none;
  int high = none;  ///< Only for an i64 reduction.
};

struct Schedule {
  Layout layout;
  std::vector<Stage> stages{};
  std::vector<Slots> slots{};  ///< One for each node.
  int row_slots = 0;
  int element_slots = 0;
  int sweeps = 0;
};

/// Gives a sweep to each level of reduction. A program without reductions needs no scratch: it has at most a sweep,
/// and then a stage for its row stores.
[[nodiscard]] Schedule make_schedule(const Dataflow& flow, Layout layout);

}  // namespace tilery::detail::lanes

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/step/target.hpp"
#include "jit/vector/dataflow.hpp"
#include "jit/vector/loop.hpp"
#include "jit/vector/schedule.hpp"

namespace tilery::detail::lanes {

enum class Place {
  operand,
  upcoming_rows,  ///< Of an operand: the next block, to prefetch.
  row_slot,
  element_slot,
  partial,  ///< A row slot that gets a reduction over the columns of one run.
  staging,  ///< A word for each element of one run.
};

/// The memory behind a stream of a loop.
struct Source {
  Place place;
  int index;
};

/// A reduction, as the driver needs it to combine the results of several runs.
struct Fold {
  Op combine;
  std::uint32_t identity;
  Slots result;
  Slots staging{};  ///< Set if the loop leaves the elements there and does not reduce them: an i64 along the lanes.

  /// For an i64 sum of values that fit a word: a run leaves their wrapped sum in `low`, and that of their upper 16 bits
  /// in `high`. Together they give the true sum of up to 2^16 values.
  bool sums_words = false;
};

/// A stage, ready to run.
struct Pass {
  bool is_sweep = false;
  bool lanes_along_rows = false;
  std::vector<Source> sources{};
  std::vector<Fold> folds{};
  int staging_slots = 0;
  bool has_long_folds = false;  ///< Even the results of a single run need combining.
  std::unique_ptr<const CompiledLoop> code{};
};

/// The code of a step for one `Layout`.
struct Passes {
  std::vector<Pass> in_order;
  bool lanes_along_rows = false;
  int sweeps = 0;
  int row_slots = 0;
  int element_slots = 0;
  int staging_slots = 0;
  int max_folds = 0;
};

[[nodiscard]] Passes compile_passes(const Dataflow& flow, Layout layout, const Target& target, const std::string& name);

}  // namespace tilery::detail::lanes

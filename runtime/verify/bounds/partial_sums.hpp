#pragma once

#include <map>
#include <vector>

#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {

/// What is added to a float product may be the start of its sums, and is then rounded with each later block of k. This
/// remembers the products that have such blocks, so that the bounds of an addition can leave room for that.
class PartialSums {
 public:
  explicit PartialSums(const Graph& graph) : sizes_(graph) {}

  /// `sizes` limits the partial sums of each element whose own bounds are exact. Elsewhere it is 0.
  void note(ValueId product, double later_blocks, const Array& sizes);
  void forget(ValueId id) { later_blocks_.erase(id); }

  /// Passes on what is known of `x` to the results of an op that only moves its elements, as `move` does.
  void follow(const OpCall& call, std::vector<Array> (*move)(const OpCall&));

  /// Widens `sum`, which is the result of adding up `terms` and perhaps more.
  void admit_early_addition(const std::vector<ValueId>& terms, const Bounds& sum) const;

 private:
  std::map<ValueId, double> later_blocks_;
  Plane sizes_;
};

}  // namespace tilery::detail

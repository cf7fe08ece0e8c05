#pragma once

#include <map>
#include <set>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// The values and scratch memories that end up, element for element, as a returned tensor or as all of a dense output.
/// Building them right there saves a buffer and a copy.
class Destinations {
 public:
  /// Needs the plan's arguments.
  explicit Destinations(const Plan& plan);

  [[nodiscard]] bool has(ValueId id) const { return buffers_.contains(id); }
  /// The buffer for `id`, or none if it has none or that is in use.
  [[nodiscard]] BufferId take(ValueId id);
  void note_store(BufferId buffer) { taken_.insert(buffer); }

 private:
  std::map<ValueId, BufferId> buffers_;
  std::set<BufferId> taken_;
};

}  // namespace tilery::detail

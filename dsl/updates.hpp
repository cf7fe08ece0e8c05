#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "builder.hpp"

namespace tilery::detail {

/// The uses of `+=` and its like on a name for storable memory. They rebind the name, where NumPy would store.
class Updates {
 public:
  /// `target` is the memory that the name stood for, or none. A loop's second pass finds a carried value there, so a
  /// line stays under watch once it has had a target.
  void note(Location where, ValueId target, ValueId result);
  void note_read(ValueId memory, ValueId result) { latest_reads_[memory] = result; }

  /// Warns of each line whose results are never stored back, if the memory is a parameter or is read again.
  void warn_of_lost(Builder& builder) const;

 private:
  struct Line {
    Location where;
    std::set<ValueId> targets{}, results{};
  };

  std::map<std::pair<std::uintptr_t, int>, Line> lines_;
  std::map<ValueId, ValueId> latest_reads_;
};

}  // namespace tilery::detail

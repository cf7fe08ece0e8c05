#pragma once

#include <vector>

#include "jit/vector/node.hpp"

namespace tilery::detail::lanes {

/// Hands out as few different numbers as it can.
class SlotPool {
 public:
  int take() {
    if (free_.empty()) return count_++;
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void give_back(int slot) {
    if (slot != none) free_.push_back(slot);
  }

  [[nodiscard]] int count() const { return count_; }

 private:
  std::vector<int> free_;
  int count_ = 0;
};

}  // namespace tilery::detail::lanes

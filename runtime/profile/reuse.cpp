#include "runtime/profile/reuse.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace tilery::detail {
namespace {

/// A Fenwick tree: both functions take logarithmic time.
class PrefixSums {
 public:
  explicit PrefixSums(std::size_t size) : nodes_(size) {}

  void add(std::size_t place, std::int64_t amount) {
    for (; place < nodes_.size(); place |= place + 1) nodes_[place] += amount;
  }

  [[nodiscard]] std::int64_t before(std::size_t place) const {
    std::int64_t sum = 0;
    for (; place > 0; place &= place - 1) sum += nodes_[place - 1];
    return sum;
  }

 private:
  std::vector<std::int64_t> nodes_;
};

}  // namespace

WorkingSets find_working_sets(std::span<const Touch> touches) {
  constexpr std::int64_t unknown = -1;
  WorkingSets sets{std::vector(touches.size(), unknown)};
  // Each operand's bytes stand at the place of its latest touch.
  PrefixSums bytes(touches.size());
  std::unordered_map<std::uintptr_t, std::size_t> latest;
  for (std::size_t place = 0; place < touches.size(); ++place) {
    bytes.add(place, touches[place].bytes);
    sets.all += touches[place].bytes;
    const auto [entry, is_first] = latest.try_emplace(touches[place].address, place);
    if (is_first) continue;
    const std::size_t last = std::exchange(entry->second, place);
    bytes.add(last, -touches[last].bytes);
    sets.all -= touches[last].bytes;
    sets.before[place] = sets.all - bytes.before(last);
  }
  std::ranges::replace(sets.before, unknown, sets.all);
  return sets;
}

}  // namespace tilery::detail

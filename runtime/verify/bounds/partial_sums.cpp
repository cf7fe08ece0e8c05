#include "runtime/verify/bounds/partial_sums.hpp"

namespace tilery::detail {

void PartialSums::note(ValueId product, double later_blocks, const Array& sizes) {
  later_blocks_[product] = later_blocks;
  sizes_.set(product, sizes);
}

void PartialSums::follow(const OpCall& call, std::vector<Array> (*move)(const OpCall&)) {
  for (const ValueId result : call.node.results) forget(result);
  const auto found = later_blocks_.find(call.node.tensor("x"));
  if (found == later_blocks_.end() || !is_float(call.dtype())) return;
  const std::vector<Array> moved = move({call.graph, call.node, call.integers, sizes_, true});
  for (std::size_t i = 0; i < moved.size(); ++i) note(call.node.results[i], found->second, moved[i]);
}

void PartialSums::admit_early_addition(const std::vector<ValueId>& terms, const Bounds& sum) const {
  for (const ValueId term : terms) {
    const auto found = later_blocks_.find(term);
    if (found == later_blocks_.end()) continue;
    const double relative = growth(found->second);
    const Array sizes = widened(expanded(sizes_[term], sum.low.shape()));
    for (std::int64_t i = 0; i < sizes.size(); ++i) {
      sum.set(i, loosened(sum.at<Reals>(i), relative, relative * flat<const float>(sizes)[i]));
    }
  }
}

}  // namespace tilery::detail

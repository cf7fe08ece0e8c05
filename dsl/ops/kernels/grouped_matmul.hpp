#pragma once

#include <cstddef>
#include <vector>

#include "common.hpp"

namespace tilery::detail::kernels {

/// One weight and bias for each group, stacked along their first dim.
inline void grouped_matmul(const Tensor& x, const Tensor& weights, const OptionalTensor& biases, const Groups& groups,
                           const Tensor& out) {
  for (Int group : loop(groups.count(), {.name = "groups", .parallel = true})) {
    const Slice rows = groups.rows(group);
    out(rows) = matmul(x(rows), weights(group), {.bias = part(biases, group)});
  }
}

/// The same with a tensor for each group, so the loop over them runs while tracing.
inline void grouped_matmul(const Tensor& x, const std::vector<Tensor>& weights,
                           const std::vector<OptionalTensor>& biases, const Groups& groups, const Tensor& out) {
  for (std::size_t group = 0; group < weights.size(); ++group) {
    const Slice rows = groups.rows(group);
    out(rows) = matmul(x(rows), weights[group], {.bias = biases[group]});
  }
}

}  // namespace tilery::detail::kernels

#pragma once

#include "../moe.hpp"
#include "common.hpp"

namespace tilery::detail::kernels {

/// The scores with -inf for each expert outside the best groups.
inline Tensor keep_best_groups(const Tensor& scores, const MoeGatingTopKOptions& options) {
  const Int rows = scores.valid_shape(0), experts = scores.valid_shape(1);
  const Tensor groups = reshape(scores, {rows, options.group_count, experts / options.group_count});
  const Tensor worth =
      options.group_select_mode == 0 ? amax(groups, {.dim = -1}) : sum(topk(groups, 2).values, {.dim = -1});
  const Tensor none = full(worth.valid_shape(), false, {.dtype = boolean});
  const Tensor stays = scatter(none, 1, topk(worth, options.k_group).indices, true);
  // An expert that stays must outrank the dropped ones even if its bias is -inf.
  return reshape(where(unsqueeze(stays, -1), maximum(groups, lowest_finite), -infinity), {rows, experts});
}

inline Gating gating_top_k(const Tensor& x, const Int& k, const MoeGatingTopKOptions& options) {
  const Int tokens = x.valid_shape(0);
  const Gating out{empty({tokens, k}, x.dtype()), empty({tokens, k}, i32), empty(x.valid_shape(), f32)};
  for (Slice rows : tiles(tokens, 64, {.name = "tokens"})) {
    const Tensor normalised = options.norm_type == 0 ? softmax(widened(x(rows))) : sigmoid(widened(x(rows)));
    Tensor scores = plus(normalised, options.bias);
    if (options.k_group < options.group_count) scores = keep_best_groups(scores, options);
    const Tensor chosen = topk(scores, k).indices;
    Tensor weights = gather(normalised, 1, chosen);
    if (options.norm_type == 1) weights /= sum(weights, {.dim = -1, .keepdim = true}) + options.eps;
    out.y(rows) = weights * options.routed_scaling_factor;
    out.expert_idx(rows) = chosen;
    out.norm_out(rows) = normalised;
  }
  return out;
}

}  // namespace tilery::detail::kernels

#pragma once

#include "../moe.hpp"
#include "common.hpp"

namespace tilery::detail::kernels {

inline Routing init_routing(const Tensor& x, const Tensor& expert_idx, const MoeInitRoutingOptions& options) {
  const Int tokens = x.valid_shape(0), k = expert_idx.valid_shape(1), copies = tokens * k;
  const Tensor positions = arange(copies, {.dtype = i32});
  const Tensor row_idx = options.row_idx ? *options.row_idx : transpose(reshape(positions, {k, tokens}), 0, 1);

  const Sorted by_expert = sort(reshape(expert_idx, {copies}));
  const Tensor sources = index_select(reshape(row_idx, {copies}), 0, by_expert.indices);
  const Tensor active = options.active_num ? sources(Slice{0, min(*options.active_num, tokens) * k}) : sources;
  return {.expanded_x = index_select(x, 0, remainder(active, max(tokens, 1))),
          .expanded_row_idx = index_copy(positions, 0, sources, positions),
          .expanded_expert_idx = by_expert.values};
}

/// The row of `table` that an entry of the index tensor called `name` picks.
inline Tensor picked_row(const Tensor& table, const char* name, const Tensor& entry) {
  const Int row = entry.item(), rows = table.valid_shape(0);
  require(row >= 0 && row < rows, "{} holds {}, outside [0, {})", name, row, rows);
  return table(row);
}

inline Tensor finalize_routing(const Tensor& results, const Tensor& places, const MoeFinalizeRoutingOptions& options) {
  const Int tokens = (options.scales ? *options.scales : results).valid_shape(0), width = results.valid_shape(1);
  const Int k = options.scales ? options.scales->valid_shape(1) : 1;
  const Tensor out = empty({tokens, width}, results.dtype());
  for (Int token : loop(tokens, {.name = "tokens"})) {
    Tensor total = plus(plus(full({width}, 0), part(options.skip1, token)), part(options.skip2, token));
    for (Int j : loop(k, {.name = "choices"})) {
      Tensor row = widened(picked_row(results, "expanded_src_to_dst_row", places(j * tokens + token)));
      if (options.bias) {
        row += picked_row(*options.bias, "expert_for_source_row", (*options.expert_for_source_row)(token, j));
      }
      total += times(row, part(part(options.scales, token), j));
    }
    out(token) = total;
  }
  return out;
}

}  // namespace tilery::detail::kernels

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../impl/linkage.hpp"
#include "../kernels/gating.hpp"
#include "../kernels/routing.hpp"
#include "../kernels/swiglu_quant.hpp"
#include "../moe.hpp"
#include "checks.hpp"

namespace tilery::detail {

TILERY_INLINE std::vector<Tensor> trace_moe_gating_top_k(const Arguments& args) {
  const Tensor x = TensorCheck(args, "x").floating().shape({any_extent, any_extent}).tensor();
  const Int experts = x.valid_shape(1), k = args.extent("k");
  const MoeGatingTopKOptions options{.bias = TensorCheck(args, "bias").dtype({x.dtype()}).shape({experts}).optional(),
                                     .k_group = args.integer("k_group"),
                                     .group_count = args.integer("group_count"),
                                     .group_select_mode = mode(args, "group_select_mode", 0, 1),
                                     .norm_type = mode(args, "norm_type", 0, 1),
                                     .routed_scaling_factor = args.number("routed_scaling_factor"),
                                     .eps = args.number("eps")};
  const std::int64_t groups = options.group_count;
  if (groups < 1) refuse("group_count is {}, but must be positive", groups);
  if (options.k_group < 1 || options.k_group > groups)
    refuse("k_group is {}, outside [1, {}]", options.k_group, groups);
  require(experts % groups == 0, "group_count is {}, which does not divide the {} experts", groups, experts);
  const Int size = experts / groups, candidates = options.k_group * size;
  require(k >= 1 && k <= candidates, "k is {}, outside [1, {}]", k, candidates);
  require(size > options.group_select_mode, "group_select_mode is 1, but a group has only {} expert", size);

  const Gating gating = kernels::gating_top_k(x, k, options);
  return {gating.y, gating.expert_idx, gating.norm_out};
}

/// An f32 argument with a row for each group. With one group that dim may be missing.
inline std::optional<Tensor> scales_by_group(const Arguments& args, const std::string& name, const Int& groups,
                                             const Int& width) {
  TensorCheck scales = TensorCheck(args, name).dtype({f32});
  if (scales.rank() != 1) return scales.shape({groups, width}).optional();
  require(groups == 1, "{} has rank 1, but there are {} groups", name, groups);
  return unsqueeze(scales.shape({width}).tensor(), 0);
}

/// The same in any float dtype, where one element may also stand for a group's row, or for all rows.
inline std::optional<Tensor> quant_values(const Arguments& args, const std::string& name, const Int& groups,
                                          const Int& width) {
  const std::optional<Tensor> given = TensorCheck(args, name).floating().optional();
  if (!given) return std::nullopt;
  if (given->rank() > 2) refuse("{} has rank {}, not 2", name, given->rank());
  Tensor values = kernels::widened(*given);
  while (values.rank() < 2) values = unsqueeze(values, 0);
  const Int rows = values.valid_shape(0), columns = values.valid_shape(1);
  require(columns == width || columns == 1, "{} has {} columns, not {} or 1", name, columns, width);
  require(rows == groups || rows * columns == 1, "{} has {} rows, but there are {} groups", name, rows, groups);
  // An extent that turns out to be 1 as the kernel runs does not broadcast, so the elements are picked by index.
  const auto stretch = [&](int dim, const Int& extent) {
    const Int has = values.valid_shape(dim), lacks = extent - has;
    return lacks.is_constant() && lacks.value() == 0 ? values
                                                     : index_select(values, dim, minimum(arange(extent), has - 1));
  };
  values = stretch(0, groups);
  return stretch(1, width);
}

inline std::optional<Tensor> scale_of_each_row(const Arguments& args, const Int& rows) {
  TensorCheck scale = TensorCheck(args, "activation_scale").dtype({f32});
  return scale.rank() == 1 ? unsqueeze(scale.shape({rows}).tensor(), 1) : scale.shape({rows, 1}).optional();
}

TILERY_INLINE std::vector<Tensor> trace_dequant_swiglu_quant(const Arguments& args) {
  const Tensor x = TensorCheck(args, "x").dtype({f32, f16, bf16, i32}).shape({any_extent, any_extent}).tensor();
  const Int rows = x.valid_shape(0), width = x.valid_shape(1);
  require(width > 0 && width % 2 == 0, "x has {} columns, not a positive even number", width);
  const std::int64_t quant_mode = mode(args, "quant_mode", 0, 1);
  if (quant_mode == 1) refuse_given(args, {"quant_offset"}, "when quant_mode is 1");
  if (args.has("group_index")) refuse_given(args, {"bias"}, "with group_index");
  if (x.dtype() == i32) {
    require_given(args, {"weight_scale"}, "when x is i32");
  } else {
    refuse_given(args, {"weight_scale", "activation_scale", "bias"}, "when x is float");
  }

  std::optional<kernels::Groups> groups;
  if (const std::optional<Tensor> sizes = check_counts(args, "group_index", any_extent).optional()) {
    groups.emplace("group_index", *sizes, false, rows);
  }
  const Int count = groups ? groups->count() : 1;
  const DequantSwigluQuantOptions options{.weight_scale = scales_by_group(args, "weight_scale", count, width),
                                          .activation_scale = scale_of_each_row(args, rows),
                                          .bias = TensorCheck(args, "bias").dtype({i32}).shape({width}).optional(),
                                          .quant_scale = quant_values(args, "quant_scale", count, width / 2),
                                          .quant_offset = quant_values(args, "quant_offset", count, width / 2),
                                          .activate_left = args.flag("activate_left"),
                                          .quant_mode = quant_mode};
  const Quantized result = kernels::dequant_swiglu_quant(x, options, groups);
  return {result.out, result.scale};
}

/// The entries must be known to lie in `[0, count)`.
inline void require_permutation(const Tensor& row_idx, const Int& count) {
  const Tensor entries = reshape(row_idx, {count}), positions = arange(count);
  // Constants are folded before any check runs, so this index must be in range by itself.
  const Tensor last_place = index_copy(positions, 0, clamp(entries, {.min = 0, .max = count - 1}), positions);
  for (Int i : loop(count)) {
    const Int entry = entries(i).item();
    require(last_place(entry).item() == i, "row_idx holds {} more than once, but must be a permutation", entry);
  }
}

TILERY_INLINE std::vector<Tensor> trace_moe_init_routing(const Arguments& args) {
  const Tensor x = TensorCheck(args, "x").shape({any_extent, any_extent}).tensor();
  const Int rows = x.valid_shape(0);
  const Tensor expert_idx = TensorCheck(args, "expert_idx").dtype({i32}).shape({rows, any_extent}).tensor();
  const Int k = expert_idx.valid_shape(1);
  MoeInitRoutingOptions options{
      .row_idx = TensorCheck(args, "row_idx").dtype({i32}).shape({rows, k}).entries_up_to(rows * k - 1).optional()};
  if (options.row_idx) require_permutation(*options.row_idx, rows * k);
  if (args.has("active_num")) {
    const Int active = options.active_num.emplace(args.extent("active_num"));
    require(active >= 0, "active_num is {}, which is negative", active);
  }
  const Routing routing = kernels::init_routing(x, expert_idx, options);
  return {routing.expanded_x, routing.expanded_row_idx, routing.expanded_expert_idx};
}

TILERY_INLINE std::vector<Tensor> trace_moe_finalize_routing(const Arguments& args) {
  const Tensor results =
      TensorCheck(args, "expanded_permuted_rows").floating().shape({any_extent, any_extent}).tensor();
  const Int total = results.valid_shape(0), width = results.valid_shape(1);
  const DType dtype = results.dtype();
  const Tensor places = TensorCheck(args, "expanded_src_to_dst_row").dtype({i32}).shape({total}).tensor();
  const std::optional<Tensor> scales =
      TensorCheck(args, "scales").dtype({dtype, f32}).shape({any_extent, any_extent}).optional();
  const Int rows = scales ? scales->valid_shape(0) : total, k = scales ? scales->valid_shape(1) : 1;
  require(rows * k == total, "scales is [{}, {}], but expanded_permuted_rows has {} rows", rows, k, total);
  if (args.has("skip2")) require_given(args, {"skip1"}, "with skip2");
  if (args.has("bias")) require_given(args, {"expert_for_source_row"}, "with bias");

  const MoeFinalizeRoutingOptions options{
      .skip1 = TensorCheck(args, "skip1").dtype({dtype}).shape({rows, width}).optional(),
      .skip2 = TensorCheck(args, "skip2").dtype({dtype}).shape({rows, width}).optional(),
      .bias = TensorCheck(args, "bias").dtype({dtype}).shape({any_extent, width}).optional(),
      .scales = scales,
      .expert_for_source_row = TensorCheck(args, "expert_for_source_row").dtype({i32}).shape({rows, k}).optional()};
  return {kernels::finalize_routing(results, places, options)};
}

}  // namespace tilery::detail

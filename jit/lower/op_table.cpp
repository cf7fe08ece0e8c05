// A row for each op, except the elementwise ones that have theirs in jit/vector/elementwise.cpp.
#include "jit/lower/op_table.hpp"

#include "dsl/ops/library.hpp"
#include "dsl/primitives.hpp"
#include "jit/lower/group_scaled_op.hpp"
#include "jit/lower/masked_pad_op.hpp"
#include "jit/lower/ops.hpp"
#include "jit/lower/windowed_matmul_op.hpp"
#include "jit/routines/quantization.hpp"
#include "jit/routines/routines.hpp"
#include "jit/vector/elementwise.hpp"

namespace tilery::detail {
namespace {

/// A lowering that takes a further argument.
template <auto lower, auto further>
void with(const OpLowering& op) {
  lower(op, further);
}

constexpr OpRow composite(const OpSignature& op, Recipe recipe) { return {.op = op, .recipe = recipe}; }

constexpr OpTraits of_a_view{.is_view = true}, checks_indices{.fails = Fails::on_any_dtype};

constexpr OpRow op_rows[] = {
    {window_op, lower_window, of_a_view},
    // The walk over the blocks lowers these itself.
    {empty_op},
    {store_op},
    {item_op},
    {check_op},
    {loop_op},
    {cond_op},

    {clamp_op, lower_clamp, {.keeps_magnitudes = true}},
    {cast_op, lower_cast, {.keeps_magnitudes = true}},
    {bitcast_op, lower_bitcast},

    {sum_op, with<lower_reduction, Reduction::sum>, {}, {spell_accumulation}},
    {prod_op, with<lower_reduction, Reduction::product>, {}, {spell_accumulation}},
    composite(mean_op, {spell_mean}),
    {amax_op, with<lower_reduction, Reduction::maximum>, {}, {spell_extreme}},
    {amin_op, with<lower_reduction, Reduction::minimum>, {}, {spell_extreme}},
    composite(var_op, {spell_var}),
    composite(argmax_op, {spell_argmax}),
    composite(argmin_op, {spell_argmin}),
    {cumsum_op, with<lower_scan, routines::running_sum>, {}, {spell_wide_scan, is_wide_scan}},
    composite(softmax_op, {spell_softmax}),
    composite(log_softmax_op, {spell_log_softmax}),
    composite(layer_norm_op, {spell_layer_norm}),
    composite(rms_norm_op, {spell_rms_norm}),
    {sort_op, lower_sort},
    {topk_op, lower_sort},

    {reshape_op, lower_reshape, of_a_view},
    {permute_op, lower_permutation, of_a_view},
    {transpose_op, lower_permutation, of_a_view},
    {squeeze_op, lower_squeeze, of_a_view},
    {unsqueeze_op, lower_unsqueeze, of_a_view},
    {expand_op, lower_expand, of_a_view},
    composite(repeat_op, {spell_repeat}),
    {slice_op, lower_slice, of_a_view},
    {narrow_op, lower_narrow, of_a_view},
    {unfold_op, lower_unfold, of_a_view},
    {split_op, lower_split, of_a_view},
    composite(cat_op, {.spell = spell_cat, .is_join = true}),
    composite(pad_op, {.spell = spell_pad, .is_join = true}),
    {masked_pad_op, lower_masked_pad},
    composite(tril_op, {spell_tril}),
    composite(triu_op, {spell_triu}),

    {gather_op, with<lower_pick, routines::gather>, checks_indices},
    {scatter_op, lower_scatter, checks_indices},
    {index_select_op, with<lower_pick, routines::index_select>, checks_indices},
    {index_copy_op, lower_index_copy, checks_indices},
    {index_add_op, lower_index_add, checks_indices},
    {one_hot_op, lower_one_hot, checks_indices},
    {full_op, lower_full},
    {arange_op, lower_arange, {}, {spell_arange, is_simple_arange}},
    {from_list_op, lower_list},

    {matmul_op, lower_matmul, {}, {spell_matmul, is_simple_matmul}},
    {quantize_op, lower_quantize, {}, {spell_quantize, is_simple_quantize}},
    {dequantize_op, with<lower_conversion, routines::dequantize>},
    {quantized_matmul_op, lower_matmul, {}, {spell_quantized_matmul, is_simple_quantized_matmul}},
    {group_scaled_matmul_op, lower_matmul},
    {windowed_matmul_op, lower_matmul},
    {depthwise_product_op, lower_matmul},

    {probe_op},
    {ffn_op},
    {grouped_matmul_op},
    {moe_gating_top_k_op},
    {dequant_swiglu_quant_op},
    {moe_init_routing_op},
    {moe_finalize_routing_op},
    {attention_op},
    {multihead_matmul_op},
    {rope_op},
    {convolution_op},
    {max_pool_op},
    {avg_pool_op},
};

}  // namespace

OpRow row_of(const OpSignature& op) {
  if (op.effect != nullptr) return {op, lower_effect};
  for (const OpRow& row : op_rows) {
    if (row.op == op) return row;
  }
  for (const LaneOp& row : lane_ops()) {
    if (row.op == op) return {row.op, lower_lane_op, row.traits};
  }
  throw Error("internal error: {} has no row in jit", op.name);
}

std::vector<const OpSignature*> all_ops() {
  std::vector<const OpSignature*> ops;
  for (const LaneOp& row : lane_ops()) {
    if (row.name == row.op.name) ops.push_back(&row.op);
  }
  for (const OpRow& row : op_rows) {
    if (row.op.kind != OpKind::structure) ops.push_back(&row.op);
  }
  return ops;
}

const OpSignature* find_op(std::string_view name) {
  for (const OpSignature* op : all_ops()) {
    if (op->name == name) return op;
  }
  return nullptr;
}

bool can_fail(const Graph& graph, const Node& node) {
  const Fails fails = row_of(*node.op).traits.fails;
  return fails == Fails::on_any_dtype || (fails == Fails::on_integers && !is_float(graph[node.results[0]].dtype));
}

}  // namespace tilery::detail

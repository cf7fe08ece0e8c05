// A row for each op, except those that have theirs in scalar_rules.cpp.
#include "runtime/verify/reference_table.hpp"

#include "dsl/primitives.hpp"
#include "runtime/verify/bounds/partial_sums.hpp"
#include "runtime/verify/bounds/quantized.hpp"
#include "runtime/verify/exact/ops.hpp"
#include "runtime/verify/exact/quantized.hpp"

namespace tilery::detail {
namespace {

// These make a row's entry of a function that gives one result or several, and may take further arguments.
template <auto function, auto... further>
std::vector<Array> exact(const OpCall& call) {
  return {function(call, further...)};
}

template <auto function, auto... further>
std::vector<Bounds> bound(const BoundsCall& call) {
  return {function(call, further...)};
}

/// An op that only moves or creates elements does the same to both ends of their intervals.
std::vector<Bounds> bound_ends(const BoundsCall& call) {
  const std::vector<Array> low = evaluate_op(call.low), high = evaluate_op(call.high);
  std::vector<Bounds> moved;
  for (std::size_t i = 0; i < low.size(); ++i) moved.push_back({low[i], high[i]});
  return moved;
}

/// The same for an op that a step may fuse between a product and an addition.
std::vector<Bounds> bound_view(const BoundsCall& call) {
  call.partial_sums.follow(call.low, evaluate_op);
  return bound_ends(call);
}

Bounds bound_undefined(const BoundsCall& call) { return Bounds::unknown(call.low.shape(), call.low.dtype()); }

constexpr Reference references[] = {
    {empty_op, exact<poisoned>, bound<bound_undefined>},
    {where_op, exact<exact_where>, bound<bound_where>},
    {clamp_op, exact<exact_clamp>, bound<bound_clamp>},
    {cast_op, exact<exact_cast>, bound<bound_cast>},
    {bitcast_op, exact<exact_bitcast>, bound<bound_bitcast>},

    {sum_op, exact<exact_sum>, bound<bound_sum>},
    {prod_op, exact<exact_product>, bound<bound_product>},
    {mean_op, exact<exact_mean>, bound<bound_mean>},
    {amax_op, exact<exact_extreme, Extreme::greatest>, bound<bound_extreme, Extreme::greatest>},
    {amin_op, exact<exact_extreme, Extreme::least>, bound<bound_extreme, Extreme::least>},
    {var_op, exact<exact_variance>, bound<bound_variance>},
    {argmax_op, exact<exact_position, Extreme::greatest>, bound<bound_position, Extreme::greatest>},
    {argmin_op, exact<exact_position, Extreme::least>, bound<bound_position, Extreme::least>},
    {cumsum_op, exact<exact_running_sum>, bound<bound_running_sum>},
    {softmax_op, exact<exact_softmax, Scale::linear>, bound<bound_softmax, Scale::linear>},
    {log_softmax_op, exact<exact_softmax, Scale::logarithmic>, bound<bound_softmax, Scale::logarithmic>},
    {layer_norm_op, exact<exact_norm, Centre::mean>, bound<bound_norm, Centre::mean>},
    {rms_norm_op, exact<exact_norm, Centre::zero>, bound<bound_norm, Centre::zero>},
    {sort_op, exact_sort, bound_sort},
    {topk_op, exact_sort, bound_sort},

    {reshape_op, exact<exact_reshape>, bound_view},
    {permute_op, exact<exact_permute>, bound_view},
    {transpose_op, exact<exact_transpose>, bound_view},
    {squeeze_op, exact<exact_reshape>, bound_view},
    {unsqueeze_op, exact<exact_reshape>, bound_view},
    {expand_op, exact<exact_expand>, bound_view},
    {repeat_op, exact<exact_repeat>, bound_view},
    {slice_op, exact<exact_slice>, bound_view},
    {narrow_op, exact<exact_narrow>, bound_view},
    {unfold_op, exact<exact_unfold>, bound_view},
    {split_op, exact_split, bound_view},
    {cat_op, exact<exact_cat>, bound_ends},
    {pad_op, exact<exact_pad>, bound_ends},
    {tril_op, exact<exact_triangle, Triangle::lower>, bound_ends},
    {triu_op, exact<exact_triangle, Triangle::upper>, bound_ends},

    {gather_op, exact<exact_pick>, bound<bound_pick>},
    {index_select_op, exact<exact_pick>, bound<bound_pick>},
    {scatter_op, exact<exact_place>, bound<bound_place>},
    {index_copy_op, exact<exact_place>, bound<bound_place>},
    {index_add_op, exact<exact_index_add>, bound<bound_index_add>},
    {one_hot_op, exact<exact_one_hot>, bound<bound_one_hot>},
    {full_op, exact<exact_full>, bound_ends},
    {arange_op, exact<exact_arange>, bound_ends},
    {from_list_op, exact<exact_list>, bound_ends},

    {matmul_op, exact<exact_matmul>, bound<bound_matmul>},
    {quantize_op, exact<exact_quantize>, bound<bound_quantize>},
    {dequantize_op, exact<exact_dequantize>, bound<bound_dequantize>},
    {quantized_matmul_op, exact<exact_quantized_matmul>, bound<bound_quantized_matmul>},
};

}  // namespace

Reference reference_of(const OpSignature& op) {
  for (const Reference& reference : references) {
    if (reference.op == op) return reference;
  }
  return {*scalar_rule(op).op, exact<exact_by_scalar_rule>, bound<bound_by_scalar_rule>};
}

}  // namespace tilery::detail

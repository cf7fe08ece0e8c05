#include "jit/op_table.hpp"

#include <algorithm>

#include "dsl/primitives.hpp"

namespace tilery::detail {
namespace {

constexpr const OpSignature* ops[] = {
    &abs_op,        &neg_op,         &sign_op,        &relu_op,       &ceil_op,         &floor_op,      &round_op,
    &trunc_op,      &bitwise_not_op, &reciprocal_op,  &sqrt_op,       &rsqrt_op,        &exp_op,        &exp2_op,
    &expm1_op,      &log_op,         &log2_op,        &log1p_op,      &sin_op,          &cos_op,        &tanh_op,
    &erf_op,        &sigmoid_op,     &silu_op,        &isnan_op,      &isinf_op,        &isfinite_op,   &logical_not_op,
    &add_op,        &sub_op,         &mul_op,         &div_op,        &floor_divide_op, &remainder_op,  &fmod_op,
    &pow_op,        &maximum_op,     &minimum_op,     &eq_op,         &ne_op,           &lt_op,         &le_op,
    &gt_op,         &ge_op,          &logical_and_op, &logical_or_op, &bitwise_and_op,  &bitwise_or_op, &bitwise_xor_op,
    &shift_left_op, &shift_right_op, &gelu_op,        &leaky_relu_op, &where_op,        &clamp_op,      &cast_op,
    &bitcast_op,    &sum_op,         &prod_op,        &mean_op,       &amax_op,         &amin_op,       &var_op,
    &argmax_op,     &argmin_op,      &cumsum_op,      &softmax_op,    &log_softmax_op,  &layer_norm_op, &rms_norm_op,
    &sort_op,       &topk_op,        &reshape_op,     &permute_op,    &transpose_op,    &squeeze_op,    &unsqueeze_op,
    &expand_op,     &repeat_op,      &slice_op,       &narrow_op,     &split_op,        &cat_op,        &pad_op,
    &tril_op,       &triu_op,        &gather_op,      &scatter_op,    &index_select_op, &index_copy_op, &index_add_op,
    &one_hot_op,    &full_op,        &arange_op,      &from_list_op,  &matmul_op};

}  // namespace

std::span<const OpSignature* const> all_ops() { return ops; }

const OpSignature* find_op(std::string_view name) {
  const auto* found = std::find_if(std::begin(ops), std::end(ops), [&](const auto* op) { return op->name == name; });
  return found == std::end(ops) ? nullptr : *found;
}

}  // namespace tilery::detail

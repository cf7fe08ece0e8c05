// The parts of a mixture-of-experts layer around `ffn`: gating, routing, grouped products and requantisation.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "library_op.hpp"

namespace tilery {
namespace detail {

std::vector<Tensor> trace_grouped_matmul(const Arguments& args);
std::vector<Tensor> trace_moe_gating_top_k(const Arguments& args);
std::vector<Tensor> trace_dequant_swiglu_quant(const Arguments& args);
std::vector<Tensor> trace_moe_init_routing(const Arguments& args);
std::vector<Tensor> trace_moe_finalize_routing(const Arguments& args);

inline constexpr OpParameter grouped_matmul_parameters[] = {{"x", Takes::tensors},
                                                            {"weight", Takes::tensors},
                                                            optional_parameter("bias", Takes::tensors),
                                                            optional_parameter("group_list", Takes::counts),
                                                            {"group_type", Takes::integer, "-1"},
                                                            {"group_list_type", Takes::integer, "0"}};
inline constexpr OpSignature grouped_matmul_op =
    library_op("grouped_matmul", grouped_matmul_parameters, trace_grouped_matmul,
               "`x[i] @ weight[i] + bias[i]` for each tensor of a list, or for each group of rows.");

inline constexpr OpParameter moe_gating_top_k_parameters[] = {{"x"},
                                                              {"k", Takes::extent},
                                                              optional_parameter("bias"),
                                                              {"k_group", Takes::integer, "1"},
                                                              {"group_count", Takes::integer, "1"},
                                                              {"group_select_mode", Takes::integer, "0"},
                                                              {"norm_type", Takes::integer, "0"},
                                                              {"routed_scaling_factor", Takes::number, "1"},
                                                              {"eps", Takes::number, "1e-20"}};
inline constexpr OpSignature moe_gating_top_k_op =
    library_op("moe_gating_top_k", moe_gating_top_k_parameters, trace_moe_gating_top_k,
               "The weights and indices of each row's best `k` experts, and all normalised scores.");

inline constexpr OpParameter dequant_swiglu_quant_parameters[] = {{"x"},
                                                                  optional_parameter("weight_scale"),
                                                                  optional_parameter("activation_scale"),
                                                                  optional_parameter("bias"),
                                                                  optional_parameter("quant_scale"),
                                                                  optional_parameter("quant_offset"),
                                                                  optional_parameter("group_index", Takes::counts),
                                                                  {"activate_left", Takes::flag, "false"},
                                                                  {"quant_mode", Takes::integer, "0"}};
inline constexpr OpSignature dequant_swiglu_quant_op =
    library_op("dequant_swiglu_quant", dequant_swiglu_quant_parameters, trace_dequant_swiglu_quant,
               "Dequantises, gates one half of each row by the other, and gives it as i8 with the row's scale.");

inline constexpr OpParameter moe_init_routing_parameters[] = {
    {"x"}, {"expert_idx"}, optional_parameter("row_idx"), optional_parameter("active_num", Takes::extent)};
inline constexpr OpSignature moe_init_routing_op =
    library_op("moe_init_routing", moe_init_routing_parameters, trace_moe_init_routing,
               "A copy of each row for each of its experts, sorted by expert; where each went; and their experts.");

inline constexpr OpParameter moe_finalize_routing_parameters[] = {{"expanded_permuted_rows"},
                                                                  {"expanded_src_to_dst_row"},
                                                                  optional_parameter("skip1"),
                                                                  optional_parameter("skip2"),
                                                                  optional_parameter("bias"),
                                                                  optional_parameter("scales"),
                                                                  optional_parameter("expert_for_source_row")};
inline constexpr OpSignature moe_finalize_routing_op =
    library_op("moe_finalize_routing", moe_finalize_routing_parameters, trace_moe_finalize_routing,
               "The weighted sum of each row's results from its experts, in the first order of the rows.");

}  // namespace detail

struct GroupedMatmulOptions {
  std::vector<Tensor> bias{};
  Counts group_list{};
  std::int64_t group_type = -1;      ///< -1: one product for each `x`. 0: `group_list` splits the rows of one `x`.
  std::int64_t group_list_type = 0;  ///< 0: `group_list` is a running sum. 1: it holds sizes.
};
inline std::vector<Tensor> grouped_matmul(const std::vector<Tensor>& x, const std::vector<Tensor>& weight,
                                          const GroupedMatmulOptions& options = {},
                                          Location where = Location::current()) {
  const detail::Input bias = options.bias.empty() ? detail::Input() : detail::Input(options.bias);
  return detail::apply_all(detail::grouped_matmul_op,
                           {x, weight, bias, options.group_list, options.group_type, options.group_list_type}, where);
}

struct MoeGatingTopKOptions {
  std::optional<Tensor> bias{};  ///< Shifts the choice of experts, but not their weights.
  std::int64_t k_group = 1;      ///< The experts come from the best `k_group` of `group_count` equal groups.
  std::int64_t group_count = 1;
  std::int64_t group_select_mode = 0;  ///< A group is worth its best score (0), or the sum of its best two (1).
  std::int64_t norm_type = 0;          ///< 0: softmax. 1: sigmoid, with the chosen weights scaled to a sum of 1.
  Scalar routed_scaling_factor = 1;
  Scalar eps = 1e-20;
};
struct Gating {
  Tensor y;
  Tensor expert_idx;
  Tensor norm_out;
};
inline Gating moe_gating_top_k(const TensorOperand& x, IntOperand k, const MoeGatingTopKOptions& options = {}) {
  const auto results =
      detail::apply_all(detail::moe_gating_top_k_op,
                        {x, k, options.bias, options.k_group, options.group_count, options.group_select_mode,
                         options.norm_type, options.routed_scaling_factor, options.eps},
                        x.value.where);
  return {results[0], results[1], results[2]};
}

struct DequantSwigluQuantOptions {
  std::optional<Tensor> weight_scale{};
  std::optional<Tensor> activation_scale{};
  std::optional<Tensor> bias{};
  std::optional<Tensor> quant_scale{};
  std::optional<Tensor> quant_offset{};
  Counts group_index{};  ///< The sizes of groups of rows, each with its own scales.
  bool activate_left = false;
  std::int64_t quant_mode = 0;  ///< 0: by the given scales. 1: each row by its own greatest magnitude.
};
struct Quantized {
  Tensor out;
  Tensor scale;
};
inline Quantized dequant_swiglu_quant(const TensorOperand& x, const DequantSwigluQuantOptions& options = {}) {
  const auto results =
      detail::apply_all(detail::dequant_swiglu_quant_op,
                        {x, options.weight_scale, options.activation_scale, options.bias, options.quant_scale,
                         options.quant_offset, options.group_index, options.activate_left, options.quant_mode},
                        x.value.where);
  return {results[0], results[1]};
}

struct MoeInitRoutingOptions {
  std::optional<Tensor> row_idx{};
  std::optional<Int> active_num{};
};
struct Routing {
  Tensor expanded_x;
  Tensor expanded_row_idx;
  Tensor expanded_expert_idx;
};
inline Routing moe_init_routing(const TensorOperand& x, const Tensor& expert_idx,
                                const MoeInitRoutingOptions& options = {}) {
  const auto results = detail::apply_all(detail::moe_init_routing_op,
                                         {x, expert_idx, options.row_idx, options.active_num}, x.value.where);
  return {results[0], results[1], results[2]};
}

struct MoeFinalizeRoutingOptions {
  std::optional<Tensor> skip1{};
  std::optional<Tensor> skip2{};
  std::optional<Tensor> bias{};
  std::optional<Tensor> scales{};
  std::optional<Tensor> expert_for_source_row{};
};
inline Tensor moe_finalize_routing(const TensorOperand& expanded_permuted_rows, const Tensor& expanded_src_to_dst_row,
                                   const MoeFinalizeRoutingOptions& options = {}) {
  return detail::apply(detail::moe_finalize_routing_op,
                       {expanded_permuted_rows, expanded_src_to_dst_row, options.skip1, options.skip2, options.bias,
                        options.scales, options.expert_for_source_row});
}

}  // namespace tilery

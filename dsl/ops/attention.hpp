// Attention, with or without its projections, and rotary position embeddings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "library_op.hpp"

namespace tilery {
namespace detail {

std::vector<Tensor> trace_attention(const Arguments& args);
std::vector<Tensor> trace_multihead_matmul(const Arguments& args);
std::vector<Tensor> trace_rope(const Arguments& args);

inline constexpr OpParameter attention_parameters[] = {{"query"},
                                                       {"key"},
                                                       {"value"},
                                                       optional_parameter("attn_mask"),
                                                       {"is_causal", Takes::flag, "false"},
                                                       optional_parameter("scale", Takes::operand),
                                                       optional_parameter("actual_seq_lengths_kv", Takes::counts),
                                                       optional_parameter("block_table"),
                                                       optional_parameter("kv_format", Takes::word)};
inline constexpr OpSignature attention_op =
    library_op("attention", attention_parameters, trace_attention,
               "`softmax(scale * query @ key.T + attn_mask) @ value` for each head, without storing the scores.");

inline constexpr OpParameter multihead_matmul_parameters[] = {{"input"},
                                                              {"w"},
                                                              {"bias"},
                                                              {"head_number", Takes::extent},
                                                              optional_parameter("bias_qk"),
                                                              {"alpha", Takes::operand, "1"}};
inline constexpr OpSignature multihead_matmul_op =
    library_op("multihead_matmul", multihead_matmul_parameters, trace_multihead_matmul,
               "Projects `input` to queries, keys and values, attends by heads, and joins the heads.");

inline constexpr OpParameter rope_parameters[] = {{"input"}, {"r1"}, {"r2"}, {"rotary_mode", Takes::word, R"("half")"}};
inline constexpr OpSignature rope_op =
    library_op("rope", rope_parameters, trace_rope,
               "`input * r1 + rotate(input) * r2`, where `rotate` turns each pair `(a, b)` into `(-b, a)`.");

}  // namespace detail

struct AttentionOptions {
  std::optional<Tensor> attn_mask{};  ///< A bool mask attends where it is true. A float one is added to the scores.
  bool is_causal = false;             ///< The last query lines up with the last key, as a KV cache needs.
  std::optional<detail::ScalarOrTensor> scale{};  ///< `1 / sqrt(depth)` unless given.
  Counts actual_seq_lengths_kv{};                 ///< How many keys each batch has.
  std::optional<Tensor>
      block_table{};  ///< Each batch's pages, in `key` and `value` of `[pages, heads, page_size, depth]`.
  std::optional<std::string> kv_format{};  ///< The block format, such as "q8_0", of a u8 `key` and `value`.
};

/// The tensors are `[batch, heads, length, depth]`. Several query heads may share one head of `key` and `value`.
/// With an f32 `query`, those may have any float dtype.
inline Tensor attention(const TensorOperand& query, const Tensor& key, const Tensor& value,
                        const AttentionOptions& options = {}) {
  return detail::apply(detail::attention_op, {query, key, value, options.attn_mask, options.is_causal, options.scale,
                                              options.actual_seq_lengths_kv, options.block_table, options.kv_format});
}

struct MultiheadMatmulOptions {
  std::optional<Tensor> bias_qk{};   ///< Added to the scores.
  detail::ScalarOrTensor alpha = 1;  ///< Scales the scores.
};

/// `input` is `[batch, length, channels]`, `w` is `[channels, 3, width]` and `bias` is `[3, width]`.
inline Tensor multihead_matmul(const TensorOperand& input, const Tensor& w, const Tensor& bias, IntOperand head_number,
                               const MultiheadMatmulOptions& options = {}) {
  return detail::apply(detail::multihead_matmul_op, {input, w, bias, head_number, options.bias_qk, options.alpha});
}

struct RopeOptions {
  std::string rotary_mode = "half";  ///< "half" pairs the two halves of a row, and "interleave" pairs neighbours.
};

/// `r1` holds the cosines and `r2` the sines.
inline Tensor rope(const TensorOperand& input, const Tensor& r1, const Tensor& r2, const RopeOptions& options = {}) {
  return detail::apply(detail::rope_op, {input, r1, r2, options.rotary_mode});
}

}  // namespace tilery

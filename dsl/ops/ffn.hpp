// The feed-forward block of a transformer: dense or by experts, in floats or quantised.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "library_op.hpp"

namespace tilery {
namespace detail {

std::vector<Tensor> trace_ffn(const Arguments& args);

inline constexpr OpParameter ffn_parameters[] = {{"x"},
                                                 {"weight1"},
                                                 {"weight2"},
                                                 {"activation", Takes::word},
                                                 optional_parameter("expert_tokens", Takes::counts),
                                                 optional_parameter("expert_tokens_index", Takes::counts),
                                                 optional_parameter("bias1"),
                                                 optional_parameter("bias2"),
                                                 optional_parameter("scale"),
                                                 optional_parameter("offset"),
                                                 optional_parameter("deq_scale1"),
                                                 optional_parameter("deq_scale2"),
                                                 optional_parameter("antiquant_scale1"),
                                                 optional_parameter("antiquant_scale2"),
                                                 optional_parameter("antiquant_offset1"),
                                                 optional_parameter("antiquant_offset2"),
                                                 {"inner_precise", Takes::integer, "0"},
                                                 optional_parameter("output_dtype", Takes::dtype),
                                                 {"activate_left", Takes::flag, "true"}};
inline constexpr OpSignature ffn_op =
    library_op("ffn", ffn_parameters, trace_ffn,
               "`activation(x @ weight1 + bias1) @ weight2 + bias2`, dense or by experts, in floats or int8.");

}  // namespace detail

struct FfnOptions {
  Counts expert_tokens{};        ///< The rows of each expert, if any. All tensors but `x` then lead with experts.
  Counts expert_tokens_index{};  ///< The same as a running sum.
  std::optional<Tensor> bias1{};
  std::optional<Tensor> bias2{};
  std::optional<Tensor> scale{};  ///< For an i8 `x`: these two quantise the hidden activations,
  std::optional<Tensor> offset{};
  std::optional<Tensor> deq_scale1{};  ///< and these two scale the i32 sums.
  std::optional<Tensor> deq_scale2{};
  std::optional<Tensor>
      antiquant_scale1{};  ///< For a float `x` and i8 weights, which mean `(weight + offset) * scale`.
  std::optional<Tensor> antiquant_scale2{};
  std::optional<Tensor> antiquant_offset1{};
  std::optional<Tensor> antiquant_offset2{};
  std::int64_t inner_precise = 0;       ///< For an i8 `x`: 1 rounds each step between the layers to f16.
  std::optional<DType> output_dtype{};  ///< For an i8 `x`: f16 unless given.
  bool activate_left = true;            ///< Which half of the columns a gated activation applies to.
};

/// `activation` is "relu", "silu", "gelu" or "fastgelu", or one of the gated "reglu", "swiglu" and "geglu".
inline Tensor ffn(const TensorOperand& x, const Tensor& weight1, const Tensor& weight2, const std::string& activation,
                  const FfnOptions& options = {}) {
  return detail::apply(
      detail::ffn_op,
      {x, weight1, weight2, activation, options.expert_tokens, options.expert_tokens_index, options.bias1,
       options.bias2, options.scale, options.offset, options.deq_scale1, options.deq_scale2, options.antiquant_scale1,
       options.antiquant_scale2, options.antiquant_offset1, options.antiquant_offset2, options.inner_precise,
       options.output_dtype, options.activate_left});
}

}  // namespace tilery

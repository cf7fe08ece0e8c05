#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "../../impl/linkage.hpp"
#include "../attention.hpp"
#include "../kernels/attention.hpp"
#include "../kernels/rope.hpp"
#include "checks.hpp"

namespace tilery::detail {

/// A mask, if it is given, as a view with the shape of the scores.
inline std::optional<Tensor> mask_for(const Shape& scores, TensorCheck mask) {
  if (!mask.broadcasts_to(scores).optional()) return std::nullopt;
  return expand(mask.tensor(), scores);
}

/// A number, or a float tensor of rank 0 as f32.
inline Operand factor(const Arguments& args, const std::string& name) {
  if (!std::holds_alternative<ValueId>(args.node.arg(name))) return args.operand(name);
  return cast(TensorCheck(args, name).floating().shape({}).tensor(), f32);
}

inline Operand score_scale(const Arguments& args, const Int& depth) {
  if (args.has("scale")) return factor(args, "scale");
  if (depth.is_constant()) return 1 / std::sqrt(static_cast<double>(depth.value()));
  return 1 / sqrt(full({}, depth));
}

TILERY_INLINE std::vector<Tensor> trace_attention(const Arguments& args) {
  const Tensor query = TensorCheck(args, "query").floating().shape(WantedShape(4, any_extent)).tensor();
  const DType dtype = query.dtype();
  const Int batch = query.valid_shape(0), heads = query.valid_shape(1), depth = query.valid_shape(3);
  const Tensor key = TensorCheck(args, "key").dtype({dtype}).shape({batch, any_extent, any_extent, depth}).tensor();
  const Int key_heads = key.valid_shape(1), keys = key.valid_shape(2);
  const Tensor value = TensorCheck(args, "value").dtype({dtype}).shape({batch, key_heads, keys, any_extent}).tensor();
  require(key_heads > 0 && heads % max(key_heads, 1) == 0, "the {} heads of key do not divide the {} of query",
          key_heads, heads);

  const Shape scores{batch, heads, query.valid_shape(2), keys};
  const kernels::Masks masks{
      .given = mask_for(scores, TensorCheck(args, "attn_mask").dtype({boolean, dtype, f32})),
      .lengths = check_counts(args, "actual_seq_lengths_kv", batch).entries_up_to(keys).optional(),
      .is_causal = args.flag("is_causal")};
  return {kernels::attention(query, key, value, score_scale(args, depth), masks)};
}

TILERY_INLINE std::vector<Tensor> trace_multihead_matmul(const Arguments& args) {
  const Tensor input = TensorCheck(args, "input").floating().shape(WantedShape(3, any_extent)).tensor();
  const DType dtype = input.dtype();
  const Tensor w = TensorCheck(args, "w").dtype({dtype}).shape({input.valid_shape(2), 3, any_extent}).tensor();
  const Int width = w.valid_shape(2), heads = args.extent("head_number"), length = input.valid_shape(1);
  const Tensor bias = TensorCheck(args, "bias").dtype({dtype}).shape({3, width}).tensor();
  require(heads > 0, "head_number is {}, but must be positive", heads);
  require(width % heads == 0, "head_number is {}, which does not divide the {} columns of w", heads, width);

  const std::optional<Tensor> mask =
      mask_for({input.valid_shape(0), heads, length, length}, TensorCheck(args, "bias_qk").dtype({dtype, f32}));
  return {kernels::multihead_matmul(input, w, bias, heads, mask, factor(args, "alpha"))};
}

TILERY_INLINE std::vector<Tensor> trace_rope(const Arguments& args) {
  const bool pairs_halves = choice(args, "rotary_mode", {"half", "interleave"}) == 0;
  const Tensor input = TensorCheck(args, "input").floating().least_rank(1).tensor();
  const Int depth = input.valid_shape(-1);
  require(depth % 2 == 0, "the last extent of input is {}, which is odd", depth);
  const auto table = [&](const std::string& name) {
    TensorCheck check(args, name);
    return check.dtype({input.dtype(), f32})
        .least_rank(1)
        .broadcasts_to(input.valid_shape())
        .extent(-1, depth)
        .tensor();
  };
  const Tensor cosines = table("r1"), sines = table("r2");
  return {pairs_halves ? kernels::rope_halves(input, cosines, sines) : kernels::rope_neighbours(input, cosines, sines)};
}

}  // namespace tilery::detail

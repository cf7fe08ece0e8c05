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

inline kernels::KvCache checked_cache(const Arguments& args, const std::string& name,
                                      const std::optional<Tensor>& table, const WantedShape& shape) {
  TensorCheck check(args, name);
  if (!args.has("kv_format")) {
    const DType dtype = args.tensor("query").dtype();
    return {(dtype == f32 ? check.floating() : check.dtype({dtype})).shape(shape).tensor(), table};
  }
  const BlockSize* block = find_block_size(args.word("kv_format"));
  if (block == nullptr) refuse("kv_format is \"{}\", which is no block format", args.word("kv_format"));
  const Tensor data = check.dtype({u8}).shape(shape).tensor();
  const Int bytes = data.valid_shape(3);
  require(bytes % block->bytes == 0, "the {} bytes in a row of {} are not whole blocks of {}", bytes, name,
          block->bytes);
  return {data, table, std::string(block->name), bytes / block->bytes * block->values};
}

TILERY_INLINE std::vector<Tensor> trace_attention(const Arguments& args) {
  const Tensor query = TensorCheck(args, "query").floating().shape(WantedShape(4, any_extent)).tensor();
  const DType dtype = query.dtype();
  const Int batch = query.valid_shape(0), heads = query.valid_shape(1), depth = query.valid_shape(3);
  const std::optional<Tensor> table =
      TensorCheck(args, "block_table").dtype({i32, i64}).shape({batch, any_extent}).optional();
  const kernels::KvCache key = checked_cache(
      args, "key", table, {table ? any_extent : std::optional(batch), any_extent, any_extent, any_extent});
  require(key.depth == depth, "key has extent {} in dim 3, not {}", key.depth, depth);
  const Int key_heads = key.heads(), keys = key.capacity();
  const kernels::KvCache value =
      checked_cache(args, "value", table, {key.data.valid_shape(0), key_heads, key.data.valid_shape(2), any_extent});
  require(key_heads > 0 && heads % max(key_heads, 1) == 0, "the {} heads of key do not divide the {} of query",
          key_heads, heads);

  const Shape scores{batch, heads, query.valid_shape(2), keys};
  const kernels::Masks masks{
      .given = mask_for(scores, TensorCheck(args, "attn_mask").dtype({boolean, dtype, f32})),
      .lengths = check_counts(args, "actual_seq_lengths_kv", batch).entries_up_to(keys).optional(),
      .is_causal = args.flag("is_causal")};
  return {kernels::Attention{query, key, value, score_scale(args, depth), masks}()};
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

#pragma once

#include "common.hpp"

namespace tilery::detail::kernels {

struct Masks {
  OptionalTensor given;    ///< Of the shape of the scores: bool, or added to them.
  OptionalTensor lengths;  ///< Of each batch's keys.
  bool is_causal = false;
};

/// A product of two bf16 tensors can use the CPU's BF16 instruction, so the weights of bf16 values may be rounded.
inline Tensor rounded_for(const Tensor& values, const Tensor& weights) {
  return values.dtype() == bf16 ? cast(weights, bf16, {.rounding = "optional"}) : weights;
}

/// A tile of queries, `[heads, rows, depth]`, with the scale of their scores.
class Queries {
 public:
  // There are fewer queries than scores to scale, but bf16 ones must stay in bf16 for the same instruction.
  Queries(const Tensor& query, const Operand& scale)
      : query_(query.dtype() == bf16 ? query : widened(query) * scale), alpha_(query.dtype() == bf16 ? scale : 1) {}

  [[nodiscard]] Int heads() const { return query_.valid_shape(0); }
  [[nodiscard]] Int rows() const { return query_.valid_shape(1); }

  [[nodiscard]] Tensor scores(const Tensor& keys) const {
    return matmul(query_, keys, {.transpose_b = true, .alpha = alpha_, .out_dtype = f32});
  }

 private:
  Tensor query_;
  Operand alpha_;
};

/// The softmax-weighted sum of values, built up one tile of keys at a time.
class OnlineSoftmax {
 public:
  // A finite first peak keeps `scores - peak` from being NaN while every key so far is hidden.
  OnlineSoftmax(const Int& heads, const Int& queries, const Int& depth)
      : peak_(full({heads, queries, 1}, lowest_finite)),
        total_(full({heads, queries, 1}, 0)),
        sums_(full({heads, queries, depth}, 0)) {}

  void add(const Tensor& scores, const Tensor& values) {
    const Tensor peak = maximum(peak_, amax(scores, {.dim = -1, .keepdim = true}));
    const Tensor weights = exp(scores - peak), rounded = rounded_for(values, weights);
    const Tensor decay = exp(peak_ - peak);
    peak_ = peak;
    total_ = total_ * decay + sum(weights, {.dim = -1, .keepdim = true});
    const Tensor earlier = sums_ * decay;
    sums_ = earlier + matmul(rounded, values, {.out_dtype = f32});
  }

  [[nodiscard]] Tensor result() const { return where(total_ == 0, 0, sums_ * reciprocal(total_)); }

 private:
  Tensor peak_, total_, sums_;
};

/// The same for keys that fit one tile, which needs no running sums.
inline Tensor weighted_sum(const Tensor& scores, const Tensor& values) {
  const Tensor weights = exp(scores - maximum(amax(scores, {.dim = -1, .keepdim = true}), lowest_finite));
  const Tensor rounded = rounded_for(values, weights);
  const Tensor total = sum(weights, {.dim = -1, .keepdim = true});
  const Tensor sees_nothing = total == 0, factor = reciprocal(total);
  return where(sees_nothing, 0, matmul(rounded, values, {.out_dtype = f32}) * factor);
}

inline Tensor masked(const Tensor& scores, const Tensor& mask) {
  return mask.dtype() == boolean ? where(mask, scores, -infinity) : scores + mask;
}

/// With a `diagonal`, row `i` sees the keys up to `diagonal + i`.
inline void attend(const Queries& q, const Tensor& key, const Tensor& value, const OptionalTensor& mask,
                   const std::optional<Int>& diagonal, const Tensor& out) {
  constexpr int tile_keys = 512;
  const Int rows = q.rows(), length = diagonal ? *diagonal + rows : key.valid_shape(0);
  const auto scores_of = [&](const Slice& keys, bool is_causal) {
    Tensor scores = q.scores(key(keys));
    if (mask) scores = masked(scores, (*mask)(all, all, keys));
    if (!is_causal) return scores;
    const Tensor everything = full({rows, scores.valid_shape(2)}, true, {.dtype = boolean});
    return masked(scores, tril(everything, {.diagonal = *diagonal - keys.start}));
  };
  const auto at_once = [&] {
    const Slice keys{0, min(length, tile_keys), tile_keys};
    out(all) = weighted_sum(scores_of(keys, diagonal.has_value()), value(keys));
  };
  const auto by_tiles = [&] {
    OnlineSoftmax softmax(q.heads(), rows, value.valid_shape(1));
    const Int seen_by_all = diagonal.value_or(length);
    for (Slice keys : tiles(seen_by_all, tile_keys, {.name = "keys"})) softmax.add(scores_of(keys, false), value(keys));
    if (const Slice rest{seen_by_all, length, tile_keys}; diagonal) softmax.add(scores_of(rest, true), value(rest));
    out(all) = softmax.result();
  };
  cond(length > tile_keys, by_tiles, [&] { cond(length > 0, at_once, [&] { out(all) = 0; }); });
}

/// The query heads that share a head of keys form one tile, so that the keys are read once for all of them.
inline Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Operand& scale,
                        const Masks& masks) {
  const int tile_queries = masks.is_causal ? 96 : 144;  // Half of the products on a tile's diagonal are wasted.
  const Int batch = query.valid_shape(0), queries = query.valid_shape(2);
  const Int sharing = query.valid_shape(1) / key.valid_shape(1);
  const Int tile_rows = even_tile(queries, max(tile_queries / max(sharing, 1), 1));
  const Tensor out = empty({batch, query.valid_shape(1), queries, value.valid_shape(3)}, query.dtype());

  for (Int b : loop(batch, {.name = "batch", .parallel = true})) {
    for (Int head : loop(key.valid_shape(1), {.name = "heads", .parallel = true})) {
      for (Slice rows : tiles(queries, tile_rows, {.name = "queries", .parallel = true})) {
        const Slice heads{head * sharing, (head + 1) * sharing};
        const Slice keys{0, masks.lengths ? (*masks.lengths)(b).item() : key.valid_shape(2)};
        const OptionalTensor mask = masks.given ? OptionalTensor((*masks.given)(b, heads, rows, keys)) : std::nullopt;
        const auto diagonal = masks.is_causal ? std::optional(keys.stop - queries + rows.start) : std::nullopt;
        attend(Queries(query(b, heads, rows), scale), key(b, head, keys), value(b, head, keys), mask, diagonal,
               out(b, heads, rows));
      }
    }
  }
  return out;
}

inline Tensor multihead_matmul(const Tensor& input, const Tensor& w, const Tensor& bias, const Int& heads,
                               const OptionalTensor& mask, const Operand& alpha) {
  const Int batch = input.valid_shape(0), length = input.valid_shape(1), width = w.valid_shape(2);
  const Tensor projected =
      matmul(input, reshape(w, {w.valid_shape(0), 3 * width}), {.bias = reshape(bias, {3 * width})});
  const Tensor qkv = permute(reshape(projected, {batch, length, 3, heads, width / heads}), {2, 0, 3, 1, 4});
  const Tensor attended = attention(qkv(0), qkv(1), qkv(2), alpha, Masks{.given = mask, .lengths = {}});
  return reshape(transpose(attended, 1, 2), {batch, length, width});
}

}  // namespace tilery::detail::kernels

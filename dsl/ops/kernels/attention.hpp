#pragma once

#include "common.hpp"

namespace tilery::detail::kernels {

struct Masks {
  OptionalTensor given;    ///< Of the shape of the scores: bool, or added to them.
  OptionalTensor lengths;  ///< Of each batch's keys.
  bool is_causal = false;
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
    const Tensor weights = exp(scores - peak);
    const Tensor decay = exp(peak_ - peak);
    peak_ = peak;
    total_ = total_ * decay + sum(weights, {.dim = -1, .keepdim = true});
    const Tensor earlier = sums_ * decay;
    sums_ = earlier + matmul(weights, values);
  }

  [[nodiscard]] Tensor result() const { return where(total_ == 0, 0, sums_ * reciprocal(total_)); }

 private:
  Tensor peak_, total_, sums_;
};

inline Tensor masked(const Tensor& scores, const Tensor& mask) {
  return mask.dtype() == boolean ? where(mask, scores, -infinity) : scores + mask;
}

/// The query heads that share a head of keys form one tile, so that the keys are read once for all of them.
inline Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Operand& scale,
                        const Masks& masks) {
  constexpr int tile_queries = 96, tile_keys = 512;
  const Int batch = query.valid_shape(0), queries = query.valid_shape(2), depth = value.valid_shape(3);
  const Int sharing = query.valid_shape(1) / key.valid_shape(1);
  const Int tile_rows = max(tile_queries / max(sharing, 1), 1);
  const Tensor out = empty({batch, query.valid_shape(1), queries, depth}, query.dtype());

  for (Int b : loop(batch, {.name = "batch", .parallel = true})) {
    for (Int head : loop(key.valid_shape(1), {.name = "heads", .parallel = true})) {
      for (Slice rows : tiles(queries, tile_rows, {.name = "queries", .parallel = true})) {
        const Slice heads{head * sharing, (head + 1) * sharing};
        const Int length = masks.lengths ? (*masks.lengths)(b).item() : key.valid_shape(2);
        const Int past = length - queries;  // The keys before the one that lines up with the first query.
        const Tensor q = widened(query(b, heads, rows)) * scale;

        OnlineSoftmax softmax(q.valid_shape(0), q.valid_shape(1), depth);
        for (Slice keys : tiles(masks.is_causal ? past + rows.stop : length, tile_keys, {.name = "keys"})) {
          Tensor scores = matmul(q, key(b, head, keys), {.transpose_b = true});
          if (masks.given) scores = masked(scores, (*masks.given)(b, heads, rows, keys));
          if (masks.is_causal) {
            const Tensor everything = full({scores.valid_shape(1), scores.valid_shape(2)}, true, {.dtype = boolean});
            scores = masked(scores, tril(everything, {.diagonal = past + rows.start - keys.start}));
          }
          softmax.add(scores, value(b, head, keys));
        }
        out(b, heads, rows) = softmax.result();
      }
    }
  }
  return out;
}

inline Tensor multihead_matmul(const Tensor& input, const Tensor& w, const Tensor& bias, const Int& heads,
                               const OptionalTensor& mask, double alpha) {
  const Int batch = input.valid_shape(0), length = input.valid_shape(1), width = w.valid_shape(2);
  const Tensor projected =
      matmul(input, reshape(w, {w.valid_shape(0), 3 * width}), {.bias = reshape(bias, {3 * width})});
  const Tensor qkv = permute(reshape(projected, {batch, length, 3, heads, width / heads}), {2, 0, 3, 1, 4});
  const Tensor attended = attention(qkv(0), qkv(1), qkv(2), alpha, Masks{.given = mask, .lengths = {}});
  return reshape(transpose(attended, 1, 2), {batch, length, width});
}

}  // namespace tilery::detail::kernels

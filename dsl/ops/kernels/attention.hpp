#pragma once

#include "common.hpp"
#include "kv_cache.hpp"

namespace tilery::detail::kernels {

inline constexpr int tile_keys = 512;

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

/// Hides from row `i` the keys after `diagonal + i`.
inline Tensor below(const Int& diagonal, const Tensor& scores) {
  const Tensor everything = full({scores.valid_shape(1), scores.valid_shape(2)}, true, {.dtype = boolean});
  return masked(scores, tril(everything, {.diagonal = diagonal}));
}

/// What a tile of queries attends to. With a `diagonal`, row `i` sees the keys up to `diagonal + i`.
struct Context {
  CachedRows key, value;
  OptionalTensor mask;
  std::optional<Int> diagonal;

  [[nodiscard]] Tensor scores(const Queries& q, const Slice& keys, bool may_cross_diagonal = true) const {
    Tensor scores = q.scores(key(keys));
    if (mask) scores = masked(scores, (*mask)(all, all, keys));
    if (!diagonal || !may_cross_diagonal) return scores;
    return below(*diagonal - keys.start, scores);
  }

  /// The same where few tiles reach the diagonal, and the rest need no causal mask.
  [[nodiscard]] Tensor chunk_scores(const Queries& q, const Slice& keys) const {
    const Tensor all_scores = scores(q, keys, false);
    if (!diagonal) return all_scores;
    const Tensor kept = empty(all_scores.valid_shape(), f32);
    kept(all) = all_scores;
    cond(keys.stop > *diagonal + 1, [&] { kept(all) = below(*diagonal - keys.start, kept); });
    return kept;
  }
};

inline void attend(const Queries& q, const Context& context, const Tensor& out) {
  const Int length = context.diagonal ? *context.diagonal + q.rows() : context.key.length;
  const auto at_once = [&] {
    const Slice keys{0, min(length, tile_keys), tile_keys};
    const Tensor scores = context.scores(q, keys);
    out(all) = weighted_sum(scores, context.value(keys));
  };
  const auto by_tiles = [&] {
    OnlineSoftmax softmax(q.heads(), q.rows(), out.valid_shape(2));
    const auto add = [&](const Slice& keys, bool may_cross_diagonal) {
      const Tensor scores = context.scores(q, keys, may_cross_diagonal);
      softmax.add(scores, context.value(keys));
    };
    const Int seen_by_all = context.diagonal.value_or(length);
    for (Slice keys : tiles(seen_by_all, tile_keys, {.name = "keys"})) add(keys, false);
    if (context.diagonal) add({seen_by_all, length, tile_keys}, true);
    out(all) = softmax.result();
  };
  cond(length > tile_keys, by_tiles, [&] { cond(length > 0, at_once, [&] { out(all) = 0; }); });
}

/// The query heads that share a head of keys form one tile, so that the keys are read once for all of them.
struct Attention {
  Tensor query;
  KvCache key, value;
  Operand scale;
  Masks masks;

  [[nodiscard]] Tensor operator()() const {
    constexpr int few_rows = 16, few_heads = 32, few_keys = 256;
    const Int batch = query.valid_shape(0), queries = query.valid_shape(2);
    const Tensor out = empty({batch, query.valid_shape(1), queries, value.depth}, query.dtype());
    // The choice follows from the extents alone, so that results do not depend on the core count.
    const Bool has_few_tasks = queries * sharing() <= few_rows && batch * key.heads() < few_heads;
    cond(
        has_few_tasks && key.capacity() > few_keys, [&] { split_keys(out); }, [&] { split_queries(out); });
    return out;
  }

  void split_queries(const Tensor& out) const {
    const int tile_queries = masks.is_causal ? 96 : 144;  // Half of the products on a tile's diagonal are wasted.
    const Int queries = query.valid_shape(2), tile_rows = even_tile(queries, max(tile_queries / max(sharing(), 1), 1));
    for (Int b : loop(query.valid_shape(0), {.name = "batch", .parallel = true})) {
      for (Int head : loop(key.heads(), {.name = "heads", .parallel = true})) {
        for (Slice rows : tiles(queries, tile_rows, {.name = "queries", .parallel = true})) {
          const Context context = context_of(b, head, rows, length_of(b));
          attend(Queries(query(b, sharers(head), rows), scale), context, out(b, sharers(head), rows));
        }
      }
    }
  }

  void split_keys(const Tensor& out) const {
    for (Int b : loop(query.valid_shape(0), {.name = "batch", .parallel = true})) {
      const Int length = length_of(b);
      cond(
          length > 0, [&] { out(b) = by_chunks(b, length); }, [&] { out(b) = 0; });
    }
  }

  /// Each chunk of keys has a softmax of its own, and those are then brought to a common peak.
  [[nodiscard]] Tensor by_chunks(const Int& b, const Int& length) const {
    const Int heads = query.valid_shape(1), queries = query.valid_shape(2);
    const Int size = min(even_tile(length, tile_keys), length / 2 + 1), chunks = ceil_div(length, size);
    const Tensor peaks = empty({chunks, heads, queries, 1}, f32), totals = empty(peaks.valid_shape(), f32);
    const Tensor sums = empty({chunks, heads, queries, value.depth}, f32);
    for (Int head : loop(key.heads(), {.name = "heads", .parallel = true})) {
      for (Int chunk : loop(chunks, {.name = "chunks", .parallel = true})) {
        const Slice keys{chunk * size, min((chunk + 1) * size, length), tile_keys};
        const Context context = context_of(b, head, {0, queries}, length);
        const Tensor scores = context.chunk_scores(Queries(query(b, sharers(head)), scale), keys);
        const Tensor peak = maximum(amax(scores, {.dim = -1, .keepdim = true}), lowest_finite);
        const Tensor weights = exp(scores - peak), total = sum(weights, {.dim = -1, .keepdim = true});
        const Tensor values = context.value(keys);
        sums(chunk, sharers(head)) = matmul(weights, values, {.out_dtype = f32});
        peaks(chunk, sharers(head)) = peak;
        totals(chunk, sharers(head)) = total;
      }
    }
    const Tensor decay = exp(peaks - amax(peaks, {.dim = 0})), total = sum(totals * decay, {.dim = 0});
    return where(total == 0, 0, sum(sums * decay, {.dim = 0}) * reciprocal(total));
  }

  [[nodiscard]] Int sharing() const { return query.valid_shape(1) / key.heads(); }
  [[nodiscard]] Slice sharers(const Int& head) const { return {head * sharing(), (head + 1) * sharing()}; }
  [[nodiscard]] Int length_of(const Int& b) const {
    return masks.lengths ? (*masks.lengths)(b).item() : key.capacity();
  }

  [[nodiscard]] Context context_of(const Int& b, const Int& head, const Slice& rows, const Int& length) const {
    return {key.rows(b, head, length, query.dtype()), value.rows(b, head, length, query.dtype()),
            masks.given ? OptionalTensor((*masks.given)(b, sharers(head), rows, Slice{0, length})) : std::nullopt,
            masks.is_causal ? std::optional(length - query.valid_shape(2) + rows.start) : std::nullopt};
  }
};

inline Tensor multihead_matmul(const Tensor& input, const Tensor& w, const Tensor& bias, const Int& heads,
                               const OptionalTensor& mask, const Operand& alpha) {
  const Int batch = input.valid_shape(0), length = input.valid_shape(1), width = w.valid_shape(2);
  const Tensor projected =
      matmul(input, reshape(w, {w.valid_shape(0), 3 * width}), {.bias = reshape(bias, {3 * width})});
  const Tensor qkv = permute(reshape(projected, {batch, length, 3, heads, width / heads}), {2, 0, 3, 1, 4});
  const Tensor attended = Attention{qkv(0), {qkv(1)}, {qkv(2)}, alpha, {.given = mask, .lengths = {}}}();
  return reshape(transpose(attended, 1, 2), {batch, length, width});
}

}  // namespace tilery::detail::kernels

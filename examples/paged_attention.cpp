// One decoding step over a paged cache of keys and values. Lengths and block tables are data, so one compilation
// serves every batch. The query heads of a sequence share its keys and values, as in multi-query attention.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <tilery/tilery.hpp>

#include "attention_reference.hpp"

namespace tl = tilery;

constexpr int batch = 3, heads = 8, width = 64, pages = 8, page_size = 16, most_pages = 4;

void paged_attention(tl::Tensor q, tl::Tensor keys, tl::Tensor values, tl::Tensor tables, tl::Tensor lengths,
                     tl::Tensor out) {
  for (tl::Int sequence : tl::loop(q.shape(0))) {
    const tl::Int length = lengths(sequence).item();
    const auto page_of = [&](const tl::Tensor& cache, const tl::Slice& span) {
      // An entry of the table that is no page is an error at run time, not a wild read.
      return cache(tables(sequence, span.start / page_size).item(), tl::Slice{0, span.stop - span.start});
    };

    const tl::Tensor scores = tl::empty({heads, length}, tl::f32);
    for (tl::Slice span : tl::tiles(length, page_size)) {
      scores(tl::all, span) = tl::matmul(q(sequence), page_of(keys, span), {.transpose_b = true});
    }
    const tl::Tensor weights = tl::softmax(scores / std::sqrt(width));

    tl::Tensor sums = tl::full({heads, width}, 0);
    for (tl::Slice span : tl::tiles(length, page_size))
      sums += tl::matmul(weights(tl::all, span), page_of(values, span));
    out(sequence) = sums;
  }
}

const std::int32_t sequence_lengths[batch] = {53, 1, 32};
const std::int32_t block_tables[batch][most_pages] = {{5, 0, 7, 2}, {3, -1, -1, -1}, {6, 1, -1, -1}};

tl::Array reference(const float* q, const float* keys, const float* values) {
  tl::Array out = tl::Array::zeros({batch, heads, width});
  for (int row = 0; row < batch * heads; ++row) {
    const int sequence = row / heads;
    const auto slot = [&](int token) {
      return block_tables[sequence][token / page_size] * page_size + token % page_size;
    };
    const auto key = [&](int token) { return &keys[slot(token) * width]; };
    const auto value = [&](int token) { return &values[slot(token) * width]; };
    attend(&q[row * width], key, value, sequence_lengths[sequence], width, &out.data<float>()[row * width]);
  }
  return out;
}

int main() {
  const std::vector<tl::Dim> rows = {"batch", heads, width}, cache = {"pages", page_size, width};
  tl::Kernel kernel =
      tl::jit("paged_attention", paged_attention,
              {tl::input("q", rows), tl::input("keys", cache), tl::input("values", cache),
               tl::input("tables", {"batch", tl::Dynamic}), tl::input("lengths", {"batch"}), tl::output("out", rows)});
  const tl::Array q = tl::Array::random({batch, heads, width}, tl::f32, {.seed = 1, .low = -8, .high = 8});
  const tl::Array keys = tl::Array::random({pages, page_size, width}, tl::f32, {.seed = 2});
  const tl::Array values = tl::Array::random(keys.shape(), tl::f32, {.seed = 3});

  std::vector<std::optional<tl::Array>> goldens(6);
  goldens.back() = reference(q.data<float>(), keys.data<float>(), values.data<float>());
  kernel.set_verify_golden_data(goldens, {.rtol = 1e-5, .atol = 1e-5});
  kernel(q, keys, values, tl::Array::view(block_tables[0], {batch, most_pages}),
         tl::Array::view(sequence_lengths, {batch}), tl::Array::zeros(q.shape()));
  std::puts("paged_attention matches its reference");
}

#include <algorithm>
#include <cmath>

#include "tests/dsl/ops/support.hpp"

namespace {

constexpr double hidden_score = -INFINITY;

/// `shift(batch, query, key)` is added to the scores of every head. Only the first `lengths[batch]` keys are read.
Matrix attended(const Arrays& qkv, double scale, const std::vector<Index>& lengths,
                const std::function<double(Index, Index, Index)>& shift) {
  const Matrix q = qkv[0], k = qkv[1], v = qkv[2];
  const Index heads = qkv[0].shape()[1], queries = qkv[0].shape()[2];
  const Index key_heads = qkv[1].shape()[1], keys = qkv[1].shape()[2];
  Matrix y = plain::no_rows(v.columns);
  for (Index b = 0; b < std::ssize(lengths); ++b) {
    for (Index head = 0; head < heads; ++head) {
      const Index first_key = (b * key_heads + head / (heads / key_heads)) * keys;
      y.append_rows(plain::attention(q.row_range(y.rows, queries), k.row_range(first_key, lengths[b]),
                                     v.row_range(first_key, lengths[b]), scale,
                                     [&](Index i, Index j) { return shift(b, i, j); }));
    }
  }
  return y;
}

}  // namespace

TEST_CASE("causal attention lines the last query up with the last key, across tiles and with shared heads") {
  const auto sizes = GENERATE(table<Index, Index, Index>({{1, 100, 103},
                                                          {1, 100, 560},
                                                          {4, 1, 1100},
                                                          {2, 3, 512},
                                                          {2, 3, 513},
                                                          {1, 200, 3},
                                                          {2, 5, 3},
                                                          {1, 0, 3},
                                                          {1, 2, 0}}));
  const Index heads = std::get<0>(sizes), queries = std::get<1>(sizes), keys = std::get<2>(sizes);
  CAPTURE(heads, queries, keys);
  const Arrays a = {drawn({1, heads, queries, 4}, tl::f32, -3, 3), drawn({1, 1, keys, 4}), drawn({1, 1, keys, 3})};
  const Matrix expected =
      attended(a, 0.5, {keys}, [&](Index, Index i, Index j) { return j <= i + keys - queries ? 0 : hidden_score; });
  check_result(
      a, [](const Tensors& t) { return tl::attention(t[0], t[1], t[2], {.is_causal = true}); }, expected, tl::f32);
}

TEST_CASE("attention takes a bool or a float mask that broadcasts") {
  const tl::DType dtype = GENERATE(tl::f32, tl::f16, tl::bf16);
  const tl::DType mask_dtype = dtype == tl::f16 ? tl::boolean : tl::f32;
  const Arrays a = {drawn({2, 4, 5, 8}, dtype), drawn({2, 2, 9, 8}, dtype), drawn({2, 2, 9, 6}, dtype),
                    drawn({5, 9}, tl::i8, 0, 2).to(mask_dtype)};
  const Matrix mask = a[3];
  const Matrix expected = attended(a, 0.9, {9, 9}, [&](Index, Index i, Index j) {
    return mask_dtype == tl::f32 ? mask(i, j) : mask(i, j) != 0 ? 0 : hidden_score;
  });
  const auto body = [](const Tensors& t) { return tl::attention(t[0], t[1], t[2], {.attn_mask = t[3], .scale = 0.9}); };
  check_result(a, body, expected, dtype);
}

TEST_CASE("attention on bf16 is right over one tile of keys and over several") {
  const Index keys = GENERATE(33, 601);
  const Arrays a = {drawn({1, 2, 7, 9}, tl::bf16, -3, 3), drawn({1, 1, keys, 9}, tl::bf16),
                    drawn({1, 1, keys, 17}, tl::bf16)};
  const Matrix expected =
      attended(a, 1.0 / 3, {keys}, [&](Index, Index i, Index j) { return j <= i + keys - 7 ? 0 : hidden_score; });
  check_result(
      a, [](const Tensors& t) { return tl::attention(t[0], t[1], t[2], {.is_causal = true}); }, expected, tl::bf16);
}

TEST_CASE("an optional cast rounds for the BF16 instruction, and wherever more than a product reads it") {
  const Arrays a = {array_of<float>({1 + 0x1p-10F}), array_of<float>({1}).to(tl::bf16)};
  const auto body = [](const Tensors& t) {
    const auto rounded = [](const tl::Tensor& x) { return tl::cast(x, tl::bf16, {.rounding = "optional"}); };
    const tl::Tensor returned = rounded(-t[0]);
    return Tensors{tl::matmul(rounded(t[0]), t[1], {.out_dtype = tl::f32}),
                   tl::matmul(returned, t[1], {.out_dtype = tl::f32}), returned};
  };
  for (const tl::detail::Target* target : tl::detail::available_targets()) {
    if (!target->traits.has_plans) continue;
    const tl::ScopedOption option("backend", target->name());
    const tl::Kernel kernel = kernel_like(a, tl::Static, body);
    const bool has_pairs = kernel.explain(a[0], a[1]).find("bf16 pairs") != std::string::npos;
    const Arrays results = kernel(a);
    CHECK(results[0].data<float>()[0] == (has_pairs ? 1 : 1 + 0x1p-10F));
    CHECK(results[1].data<float>()[0] == -1);
    CHECK(results[2].dtype() == tl::bf16);
  }
}

TEST_CASE("keys past a batch's length have no effect, even if they are NaN") {
  const Arrays a = {drawn({3, 1, 2, 4}), drawn({3, 1, 6, 4}), drawn({3, 1, 6, 4}), array_of<std::int32_t>({5, 0, 1})};
  for (const Index b : {0, 1, 2}) a[1].data<float>()[24 * b + 23] = a[2].data<float>()[24 * b + 23] = NAN;
  const std::vector<Index> lengths = {5, 0, 1};
  const Matrix expected =
      attended(a, 0.5, lengths, [&](Index b, Index i, Index j) { return j <= i + lengths[b] - 2 ? 0 : hidden_score; });
  const auto body = [](const Tensors& t) {
    return tl::attention(t[0], t[1], t[2], {.is_causal = true, .actual_seq_lengths_kv = t[3]});
  };
  check_result(a, body, expected, tl::f32);
}

TEST_CASE("the softmax may start with whole tiles of hidden keys") {
  std::vector<float> mask(1101, -INFINITY);
  mask.back() = -1e5F;
  const Arrays a = {drawn({1, 1, 1, 2}), drawn({1, 1, 1101, 2}), drawn({1, 1, 1101, 2}), array_of(mask)};
  const auto body = [](const Tensors& t) { return tl::attention(t[0], t[1], t[2], {.attn_mask = t[3]}); };
  check_result(a, body, Matrix(a[2]).row_range(1100, 1), tl::f32);
}

TEST_CASE("an f32 query attends to a narrower cache at the precision of f32") {
  const tl::DType dtype = GENERATE(tl::f16, tl::bf16, tl::u8);
  const Index queries = GENERATE(1, 20), keys = 530;
  Arrays a = {drawn({1, 2, queries, 32}, tl::f32, -3, 3), drawn({1, 1, keys, 32}), drawn({1, 1, keys, 64})}, seen = a;
  const tl::Kernel quantize = tl::jit("quantize", [](tl::Tensor x) {
    return Tensors{tl::quantize(x, "q8_0"), tl::dequantize(tl::quantize(x, "q8_0"), "q8_0")};
  });
  for (const int i : {1, 2}) {
    const Arrays forms = dtype == tl::u8 ? quantize(a[i]) : Arrays{a[i].to(dtype)};
    a[i] = forms.front();
    seen[i] = forms.back();
  }
  const Matrix expected = attended(seen, 1 / std::sqrt(32), {keys},
                                   [&](Index, Index i, Index j) { return j <= i + keys - queries ? 0 : hidden_score; });
  const auto format = dtype == tl::u8 ? std::optional<std::string>("q8_0") : std::nullopt;
  const auto body = [&](const Tensors& t) {
    return tl::attention(t[0], t[1], t[2], {.is_causal = true, .kv_format = format});
  };
  check_result(a, body, expected, tl::f32);
}

TEST_CASE("a block table says where the keys of each batch lie, and its unused entries are not read") {
  const Index queries = GENERATE(2, 11), page_size = GENERATE(7, 600), pages = 600 / page_size + 1;
  const std::vector<Index> lengths = {599, 0, 10};
  const Arrays dense = {drawn({3, 4, queries, 4}), drawn({3, 2, pages * page_size, 4}),
                        drawn({3, 2, pages * page_size, 4})};
  const Arrays a = {dense[0], drawn({3 * pages, 2, page_size, 4}), drawn({3 * pages, 2, page_size, 4}),
                    array_of(lengths), tl::Array::empty({3, pages}, tl::i32)};
  for (Index entry = 0; entry < 3 * pages; ++entry) {
    const Index b = entry / pages, first = entry % pages * page_size, page = 3 * pages - 1 - entry;
    a[4].data<std::int32_t>()[entry] = first < lengths[b] ? static_cast<std::int32_t>(page) : -1;
    for (const Index head : {0, 1}) {
      for (const int i : {1, 2}) {
        std::copy_n(dense[i].data<float>() + ((2 * b + head) * pages * page_size + first) * 4, page_size * 4,
                    a[i].data<float>() + (2 * page + head) * page_size * 4);
      }
    }
  }
  const Matrix expected = attended(
      dense, 0.5, lengths, [&](Index b, Index i, Index j) { return j <= i + lengths[b] - queries ? 0 : hidden_score; });
  const auto body = [](const Tensors& t) {
    return tl::attention(t[0], t[1], t[2], {.is_causal = true, .actual_seq_lengths_kv = t[3], .block_table = t[4]});
  };
  check_result(a, body, expected, tl::f32);
  a[4].data<std::int32_t>()[0] = -1;
  check_refusal(a, body, "block_table holds -1");
}

TEST_CASE("keys that are split across cores give the same bits on one core, and pass checked mode") {
  const Arrays a = {drawn({1, 9, 1, 64}), drawn({1, 3, 2000, 64}, tl::f16), drawn({1, 3, 2000, 64}, tl::f16)};
  const tl::Kernel kernel =
      kernel_like(a, tl::Dynamic, [](const Tensors& t) { return Tensors{tl::attention(t[0], t[1], t[2])}; });
  const std::vector<float> on_all_cores = elements_of(kernel(a)[0]);
  CHECK(kernel.verify(a).passed);
  const tl::ScopedOption one_core("cores", 1), checked("run_mode", "checked");
  CHECK(elements_of(kernel(a)[0]) == on_all_cores);
}

TEST_CASE("multihead_matmul projects, attends by heads and joins them") {
  const Arrays a = {drawn({2, 7, 5}), drawn({5, 3, 12}), drawn({3, 12}), drawn({3, 7, 7})};
  const Matrix x = a[0], w = a[1], bias = a[2], mask = a[3];
  Matrix expected = plain::no_rows(12);
  for (const Index b : {0, 1}) {
    const auto projected = [&](Index part) {
      const Matrix own(5, 12, [&](Index i, Index j) { return w(3 * i + part, j); });
      return plain::product(x.row_range(7 * b, 7), own) + bias.row_range(part, 1);
    };
    expected.append_rows(
        plain::attention_by_heads(projected(0), projected(1), projected(2), 3, 0.3,
                                  [&](Index head, Index i, Index j) { return mask(7 * head + i, j); }));
  }
  const auto body = [](const Tensors& t) {
    return tl::multihead_matmul(t[0], t[1], t[2], 3, {.bias_qk = t[3], .alpha = 0.3});
  };
  check_result(a, body, expected, tl::f32);
}

TEST_CASE("rope rotates halves or neighbours") {
  const std::string mode = GENERATE("half", "interleave");
  const tl::DType dtype = GENERATE(tl::f32, tl::f16);
  const Arrays a = {drawn({2, 3, 10}, dtype), drawn({3, 10}, dtype), drawn({3, 10})};
  const Matrix x = a[0], cosines = a[1], sines = a[2];
  const Matrix expected(6, 10, [&](Index i, Index j) {
    const Index apart = mode == "half" ? 5 : 1;
    const double rotated = j / apart % 2 == 0 ? -x(i, j + apart) : x(i, j - apart);
    return x(i, j) * cosines(i % 3, j) + rotated * sines(i % 3, j);
  });
  check_result(
      a, [&](const Tensors& t) { return tl::rope(t[0], t[1], t[2], {.rotary_mode = mode}); }, expected, dtype);
}

TEST_CASE("the attention ops name the argument at fault") {
  const Arrays a = {drawn({1, 3, 2, 4}), drawn({1, 2, 2, 4}), drawn({2, 3}), drawn({4, 3, 6}), drawn({3, 6})};
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[1], t[1]); }, "the 2 heads of key do not divide the 3");
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[0], t[1]); }, "value has extent 2 in dim 1, not 3");
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[0], t[0], {.attn_mask = t[2]}); },
      "attn_mask has extent 3");
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[0], t[0], {.actual_seq_lengths_kv = {3}}); },
      "actual_seq_lengths_kv holds 3, outside [0, 2]");
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[0], t[0], {.kv_format = "q8_0"}); },
      "key is f32, but must be u8");
  check_refusal(
      a, [](const Tensors& t) { return tl::attention(t[0], t[0], t[0], {.kv_format = "q9"}); }, "kv_format is \"q9\"");
  check_refusal(
      a, [](const Tensors& t) { return tl::multihead_matmul(t[0](0), t[3], t[4], 4); }, "head_number is 4");
  check_refusal(
      a, [](const Tensors& t) { return tl::rope(t[2], t[2], t[2]); }, "input is 3, which is odd");
  check_refusal(
      a, [](const Tensors& t) { return tl::rope(t[0], t[0], t[0], {.rotary_mode = "x"}); }, "rotary_mode is \"x\"");
}

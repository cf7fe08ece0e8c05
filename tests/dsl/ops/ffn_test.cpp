#include <algorithm>
#include <bit>
#include <map>

#include "tests/dsl/ops/support.hpp"

namespace {

Matrix activated(const Matrix& h, const std::string& name) {
  static const std::map<std::string, std::string> gated = {{"reglu", "relu"}, {"swiglu", "silu"}, {"geglu", "gelu"}};
  const Index half = h.columns / 2;
  if (gated.contains(name)) return activated(h.column_range(0, half), gated.at(name)) * h.column_range(half, half);
  if (name == "relu") return h.map([](double x) { return std::max(x, 0.0); });
  if (name == "gelu") return h.map(plain::gelu);
  return h.map([slope = name == "silu" ? 1 : 1.702](double x) { return x * plain::sigmoid(slope * x); });
}

/// Expert `e`'s part of a tensor with a leading dim of experts.
Matrix expert_part(const tl::Array& array, Index e) {
  const Matrix all(array);
  if (array.rank() == 1) return all.column_range(e, 1);
  const Index rows = all.rows / array.shape()[0];
  return all.row_range(e * rows, rows);
}

Matrix by_expert(const Matrix& x, const std::vector<Index>& sizes, Index columns,
                 const std::function<Matrix(const Matrix&, Index)>& expert) {
  Matrix y = plain::no_rows(columns);
  for (Index e = 0; e < std::ssize(sizes); ++e) y.append_rows(expert(x.row_range(y.rows, sizes[e]), e));
  return y;
}

}  // namespace

TEST_CASE("ffn has every activation in every float dtype") {
  const std::string activation = GENERATE("relu", "silu", "gelu", "fastgelu", "reglu", "swiglu", "geglu");
  const tl::DType dtype = activation.size() == 4 ? tl::f32 : activation.size() == 5 ? tl::f16 : tl::bf16;
  const Index columns = activation.ends_with("glu") ? 38 : 19;
  CAPTURE(activation);
  const Arrays a = {drawn({2, 3, 7}, dtype), drawn({7, columns}, dtype), drawn({19, 5}, dtype), drawn({columns}),
                    drawn({5}, dtype)};
  const Matrix expected = plain::product(activated(plain::product(a[0], a[1]) + a[3], activation), a[2]) + a[4];
  check_result(
      a, [&](const Tensors& t) { return tl::ffn(t[0], t[1], t[2], activation, {.bias1 = t[3], .bias2 = t[4]}); },
      expected, dtype);
}

TEST_CASE("ffn takes a mix of float dtypes, and gives that of x") {
  const tl::DType dtype = GENERATE(tl::f32, tl::f16, tl::bf16);
  const Arrays a = {drawn({3, 7}, dtype), drawn({7, 38}, tl::bf16), drawn({19, 5}, tl::f16), drawn({38}, tl::f16),
                    drawn({5}, tl::bf16)};
  const Matrix expected = plain::product(activated(plain::product(a[0], a[1]) + a[3], "swiglu"), a[2]) + a[4];
  const auto body = [](const Tensors& t) {
    return tl::ffn(t[0], t[1], t[2], "swiglu", {.bias1 = t[3], .bias2 = t[4]});
  };
  check_result(a, body, expected, dtype);
}

TEST_CASE("ffn is right across its tiles, and with no rows or no hidden units") {
  const auto [rows, units] = GENERATE(table<Index, Index>({{301, 9}, {2, 1030}, {0, 9}, {2, 0}}));
  CAPTURE(rows, units);
  const Arrays a = {drawn({rows, 3}), drawn({3, 2 * units}), drawn({units, 4}), drawn({4})};
  const Matrix expected = plain::product(activated(plain::product(a[0], a[1]), "swiglu"), a[2]) + a[3];
  check_result(
      a, [](const Tensors& t) { return tl::ffn(t[0], t[1], t[2], "swiglu", {.bias2 = t[3]}); }, expected, tl::f32);
}

TEST_CASE("ffn dequantises each expert's int8 weights") {
  const Arrays a = {drawn({9, 6}, tl::f16),          drawn({3, 6, 20}, tl::i8, -9, 9), drawn({3, 20, 5}, tl::i8, -9, 9),
                    drawn({3, 20}, tl::f16, 0, 0.1), drawn({3, 5}, tl::f16, 0, 0.1),   drawn({3, 20}, tl::f16)};
  const Matrix expected = by_expert(a[0], {4, 0, 5}, 5, [&](const Matrix& x, Index e) {
    const Matrix h = plain::product(x, (expert_part(a[1], e) + expert_part(a[5], e)) * expert_part(a[3], e));
    return plain::product(activated(h, "gelu"), expert_part(a[2], e) * expert_part(a[4], e));
  });
  const auto body = [](const Tensors& t) {
    return tl::ffn(t[0], t[1], t[2], "gelu",
                   {.expert_tokens_index = {4, 4, 9},
                    .antiquant_scale1 = t[3],
                    .antiquant_scale2 = t[4],
                    .antiquant_offset1 = t[5]});
  };
  check_result(a, body, expected, tl::f16);
}

TEST_CASE("int8 ffn rounds half to even, saturates, and unpacks scales from 64 bits") {
  // Powers of two make every step exact, so that ties are common and the result is not a matter of tolerance.
  const std::vector<std::int64_t> packed(48, std::int64_t{0x1234} << 32 | std::bit_cast<std::uint32_t>(0.25F));
  const Arrays a = {drawn({7, 6}, tl::i8, -9, 9),
                    drawn({2, 6, 24}, tl::i8, -9, 9),
                    drawn({2, 24, 5}, tl::i8, -128, 127),
                    drawn({2, 24}, tl::i32, -50, 50),
                    array_of<float>({2, 8}),
                    array_of<float>({-3, 1}),
                    tl::Array::view(packed.data(), {2, 24}),
                    drawn({2, 5})};
  const Matrix expected = by_expert(a[0], {3, 4}, 5, [&](const Matrix& x, Index e) {
    const Matrix sums = plain::product(x, expert_part(a[1], e)) + expert_part(a[3], e);
    const Matrix h = activated(sums.map([](double sum) { return sum / 4; }), "relu");
    const Matrix q = (h * expert_part(a[4], e) + expert_part(a[5], e)).map(plain::to_int8);
    return plain::product(q, expert_part(a[2], e)) * expert_part(a[7], e);
  });
  const auto body = [](const Tensors& t) {
    return tl::ffn(t[0], t[1], t[2], "relu",
                   {.expert_tokens = {3, 4},
                    .bias1 = t[3],
                    .scale = t[4],
                    .offset = t[5],
                    .deq_scale1 = t[6],
                    .deq_scale2 = t[7],
                    .output_dtype = tl::f32});
  };
  check_result(a, body, expected, tl::f32);
}

TEST_CASE("inner_precise rounds the hidden values to f16 before they are quantised") {
  const tl::Array one = tl::Array::random({1, 1}, tl::i8, {.low = 1, .high = 1});
  const Arrays a = {one, array_of<float>({100.51F}), array_of<float>({1})};  // 100.51 is 100.5 in f16.
  const int inner_precise = GENERATE(0, 1);
  const auto body = [&](const Tensors& t) {
    return tl::ffn(t[0], t[0], t[0], "relu",
                   {.scale = t[2], .deq_scale1 = t[1], .deq_scale2 = t[2], .inner_precise = inner_precise});
  };
  check_result(a, body, array_of<float>({inner_precise == 1 ? 100.0F : 101.0F}), tl::f16);
}

TEST_CASE("another routing compiles nothing") {
  const tl::Array w1 = drawn({3, 4, 8}), w2 = drawn({3, 8, 2});
  const tl::Kernel kernel = tl::jit("experts",
                                    [](tl::Tensor x, tl::Tensor up, tl::Tensor down, tl::Tensor counts) {
                                      return tl::ffn(x, up, down, "silu", {.expert_tokens = counts});
                                    },
                                    {tl::input("x", {"rows", 4}), tl::constant("up", {3, 4, 8}),
                                     tl::constant("down", {3, 8, 2}), tl::input("counts", {3})});
  for (const std::vector<Index>& sizes : {std::vector<Index>{1, 2, 3}, {0, 200, 0}, {0, 0, 0}, {5, 0, 150}}) {
    const tl::Array x = drawn({sizes[0] + sizes[1] + sizes[2], 4});
    const Matrix expected = by_expert(x, sizes, 2, [&](const Matrix& rows, Index e) {
      return plain::product(activated(plain::product(rows, expert_part(w1, e)), "silu"), expert_part(w2, e));
    });
    CHECK(plain::error(kernel(x, w1, w2, array_of(sizes))[0], expected) <= plain::tolerance(tl::f32));
  }
  CHECK(kernel.compile_count() == 1);
}

TEST_CASE("ffn names the argument at fault") {
  const Arrays a = {drawn({5, 4}),    drawn({4, 8}), drawn({8, 3}),         drawn({2, 4, 8}),
                    drawn({2, 8, 3}), drawn({7}),    drawn({4, 8}, tl::i8), drawn({8, 3}, tl::i8)};
  const auto dense = [&](const std::string& activation, const std::function<tl::FfnOptions(const Tensors&)>& options,
                         const std::string& text) {
    check_refusal(
        a, [&](const Tensors& t) { return tl::ffn(t[0], t[1], t[2], activation, options(t)); }, text);
  };
  const auto plainly = [](const Tensors&) { return tl::FfnOptions{}; };
  dense("mish", plainly, "ffn: activation is \"mish\"");
  dense("geglu", plainly, "weight1 has 8 columns, but geglu and the 8 rows of weight2 need 16");
  dense(
      "relu", [](const Tensors& t) { return tl::FfnOptions{.bias1 = t[5]}; }, "bias1 has extent 7 in dim 0, not 8");
  dense(
      "relu", [](const Tensors& t) { return tl::FfnOptions{.scale = t[5]}; }, "scale cannot be given unless x is i8");
  dense(
      "relu", [](const Tensors&) { return tl::FfnOptions{.inner_precise = 2}; }, "inner_precise is 2");

  const auto routed = [&](const tl::FfnOptions& options, const std::string& text) {
    check_refusal(
        a, [&](const Tensors& t) { return tl::ffn(t[0], t[3], t[4], "relu", options); }, text);
  };
  routed({}, "expert_tokens is required");
  routed({.expert_tokens = {-1, 6}}, "expert_tokens holds -1");
  routed({.expert_tokens = {1, INT64_MAX}}, "goes past the 5 rows");
  routed({.expert_tokens = {1, 2}}, "expert_tokens covers 3 rows, but there are 5");
  routed({.expert_tokens = {1, 2, 2}}, "expert_tokens has extent 3");
  routed({.expert_tokens_index = {4, 3}}, "expert_tokens_index holds 3 at position 1");
  routed({.expert_tokens = {1, 4}, .expert_tokens_index = {1, 5}}, "expert_tokens cannot be given");
  check_refusal(
      a, [](const Tensors& t) { return tl::ffn(t[0], t[6], t[7], "relu"); }, "antiquant_scale1 is required");
}

TEST_CASE("ffn activates the half that activate_left names, and only if it is gated") {
  const Arrays a = {drawn({3, 7}), drawn({7, 38}), drawn({19, 5}), drawn({38, 5})};
  const Matrix h = plain::product(a[0], a[1]);
  check_result(
      a, [](const Tensors& t) { return tl::ffn(t[0], t[1], t[2], "swiglu", {.activate_left = false}); },
      plain::product(h.column_range(0, 19) * activated(h.column_range(19, 19), "silu"), a[2]), tl::f32);
  check_result(
      a, [](const Tensors& t) { return tl::ffn(t[0], t[1], t[3], "relu", {.activate_left = false}); },
      plain::product(activated(h, "relu"), a[3]), tl::f32);
}

TEST_CASE("ffn with an empty list of experts is dense") {
  const Arrays a = {drawn({3, 7}), drawn({7, 19}), drawn({19, 5}), tl::Array::zeros({0}, tl::i32)};
  const Matrix expected = plain::product(activated(plain::product(a[0], a[1]), "relu"), a[2]);
  const std::vector<Index> none;
  const auto dense = [](const Tensors& t, const tl::FfnOptions& options) {
    return tl::ffn(t[0], t[1], t[2], "relu", options);
  };
  check_result(
      a, [&](const Tensors& t) { return dense(t, {.expert_tokens = none, .expert_tokens_index = none}); }, expected,
      tl::f32);
  check_result(
      a, [&](const Tensors& t) { return dense(t, {.expert_tokens = t[3]}); }, expected, tl::f32);
  check_refusal(
      a,
      [&](const Tensors& t) {
        return dense(t, {.expert_tokens = {1, 2}});
      },
      "expert_tokens lists 2 experts");
}

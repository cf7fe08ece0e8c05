#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/dsl/ops/support.hpp"

namespace {

/// The positions of the `k` greatest, of which the first wins a tie.
std::vector<Index> best_of(const std::vector<double>& scores, Index k) {
  std::vector<Index> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return scores[a] > scores[b]; });
  order.resize(k);
  return order;
}

/// The best 3 experts from the best 2 of 4 groups.
std::vector<Index> chosen_experts(std::vector<double> scores, int group_select_mode) {
  const Index size = std::ssize(scores) / 4;
  std::vector<double> worth;
  for (auto group = scores.begin(); group != scores.end(); group += size) {
    const std::vector<Index> best = best_of({group, group + size}, 2);
    worth.push_back(group[best[0]] + group_select_mode * group[best[1]]);
  }
  const std::vector<Index> groups = best_of(worth, 4);
  for (const Index dropped : {groups[2], groups[3]}) std::fill_n(scores.begin() + dropped * size, size, -INFINITY);
  return best_of(scores, 3);
}

Matrix swiglu(const Matrix& v) {
  const Index half = v.columns / 2;
  return v.column_range(half, half).map([](double x) { return x * plain::sigmoid(x); }) * v.column_range(0, half);
}

/// Whether each element of `got` is `exact` rounded, or would be after an error of a thousandth.
bool is_quantised(const Matrix& got, const Matrix& exact) {
  return std::equal(got.values.begin(), got.values.end(), exact.values.begin(), exact.values.end(),
                    [](double q, double x) { return q == plain::to_int8(x - 1e-3) || q == plain::to_int8(x + 1e-3); });
}

}  // namespace

TEST_CASE("grouped_matmul takes lists, groups with stacked weights, and groups with listed ones") {
  const Arrays a = {drawn({7, 5}), drawn({2, 5, 3}), drawn({2, 3})};
  Matrix expected = plain::no_rows(3);
  for (const Index g : {0, 1}) {
    const Matrix rows = Matrix(a[0]).row_range(2 * g, 2 + 3 * g);
    expected.append_rows(plain::product(rows, Matrix(a[1]).row_range(5 * g, 5)) + Matrix(a[2]).row_range(g, 1));
  }
  const auto stacked = [](const Tensors& t) {
    return tl::grouped_matmul({t[0]}, {t[1]}, {.bias = {t[2]}, .group_list = {2, 7}, .group_type = 0})[0];
  };
  const auto listed = [](const Tensors& t) {
    return tl::grouped_matmul(
        {t[0]}, {t[1](0), t[1](1)},
        {.bias = {t[2](0), t[2](1)}, .group_list = {2, 5}, .group_type = 0, .group_list_type = 1})[0];
  };
  const auto separate = [](const Tensors& t) {
    const Tensors parts = {t[0](tl::Slice{0, 2}), t[0](tl::Slice{2, 7})};
    return tl::cat(tl::grouped_matmul(parts, {t[1](0), t[1](1)}, {.bias = {t[2](0), t[2](1)}}));
  };
  check_result(a, stacked, expected, tl::f32);
  check_result(a, listed, expected, tl::f32);
  check_result(a, separate, expected, tl::f32);
}

TEST_CASE("gating picks the best experts of the best groups, and weighs them without the bias") {
  const int mode = GENERATE(0, 1);
  const Arrays a = {drawn({67, 12}, tl::f32, -3, 3), drawn({12}, tl::f32, 0, 0.2)};
  const Matrix normalised = mode == 0 ? plain::softmax(a[0]) : Matrix(a[0]).map(plain::sigmoid);
  Matrix experts = plain::no_rows(3), weights = plain::no_rows(3);
  for (Index row = 0; row < normalised.rows; ++row) {
    const std::vector<Index> chosen = chosen_experts((normalised.row_range(row, 1) + a[1]).values, mode);
    const Matrix picked(1, 3, [&](Index, Index j) { return normalised(row, chosen[j]); });
    const double total = mode == 0 ? 1 : picked(0, 0) + picked(0, 1) + picked(0, 2);
    experts.append_rows({1, 3, [&](Index, Index j) { return static_cast<double>(chosen[j]); }});
    weights.append_rows(picked.map([&](double weight) { return 2.5 * weight / total; }));
  }
  const auto body = [&](const Tensors& t) {
    const auto [y, expert_idx, norm_out] = tl::moe_gating_top_k(t[0], 3,
                                                                {.bias = t[1],
                                                                 .k_group = 2,
                                                                 .group_count = 4,
                                                                 .group_select_mode = mode,
                                                                 .norm_type = mode,
                                                                 .routed_scaling_factor = 2.5});
    return Tensors{y, expert_idx, norm_out};
  };
  for_each_run(a, body, [&](const Arrays& results) {
    CHECK(plain::error(results[0], weights) <= plain::tolerance(tl::f32));
    CHECK(plain::error(results[1], experts) == 0);
    CHECK(plain::error(results[2], normalised) <= plain::tolerance(tl::f32));
  });
}

TEST_CASE("gating gives ties to the lower index, and never picks from a dropped group") {
  const Arrays a = {tl::Array::zeros({1, 6}), array_of<float>({0, 0, 1, -INFINITY, 1, 1})};
  const auto body = [](const Tensors& t) {
    return tl::moe_gating_top_k(t[0], 2, {.bias = t[1], .group_count = 3}).expert_idx;
  };
  check_result(a, body, array_of<float>({2, 3}), tl::i32);
}

TEST_CASE("dequant_swiglu_quant divides by static scales, and multiplies before it finds dynamic ones") {
  const Arrays a = {drawn({6, 22}, tl::i32, -300, 300), drawn({2, 22}, tl::f32, 0, 0.02), drawn({6}, tl::f32, 0.5, 2),
                    drawn({2, 11}, tl::f32, 0.02, 0.1), drawn({2, 11})};
  const auto by_row = [](const Matrix& m) {
    return Matrix(6, m.columns, [&](Index i, Index j) { return m(i / 4, j); });
  };
  const Matrix gated = swiglu(a[0] * by_row(a[1]) * Matrix(a[2]).transposed()), smoothed = gated * by_row(a[3]);
  const Matrix scales(6, 1, [&](Index row, Index) {
    return std::ranges::max(smoothed.row_range(row, 1).map([](double x) { return std::abs(x); }).values) / 127;
  });
  const auto body = [](const Tensors& t) {
    tl::DequantSwigluQuantOptions options{
        .weight_scale = t[1], .activation_scale = t[2], .quant_scale = t[3], .group_index = {4, 2}, .quant_mode = 1};
    const tl::Quantized dynamic = tl::dequant_swiglu_quant(t[0], options);
    options.quant_mode = 0;
    options.quant_offset = t[4];
    const tl::Quantized fixed = tl::dequant_swiglu_quant(t[0], options);
    return Tensors{dynamic.out, dynamic.scale, fixed.out, fixed.scale};
  };
  const auto inverse = [](double x) { return 1 / x; };
  for_each_run(a, body, [&](const Arrays& results) {
    CHECK(is_quantised(results[0], smoothed * scales.map(inverse)));
    CHECK(plain::error(results[1], scales.transposed()) <= plain::tolerance(tl::f32));
    CHECK(is_quantised(results[2], gated * by_row(a[3]).map(inverse) + by_row(a[4])));
    CHECK(elements_of(results[3]) == std::vector<float>(6, 0));
  });
}

TEST_CASE("moe_init_routing sorts stably by expert") {
  const std::vector<std::int32_t> experts = {1, 0, 2, 1, 0, 1};
  const std::vector<float> x = {10, 20, 30};
  const auto body = [](const Tensors& t) {
    const auto [rows, places, sorted] = tl::moe_init_routing(t[0], t[1], {.active_num = 2});
    return Tensors{rows, places, sorted};
  };
  for_each_run({tl::Array::view(x.data(), {3, 1}), tl::Array::view(experts.data(), {3, 2})}, body, [](const Arrays& r) {
    CHECK(elements_of(r[0]) == std::vector<float>{10, 30, 10, 20});
    CHECK(elements_of<std::int32_t>(r[1]) == std::vector<std::int32_t>{2, 5, 1, 0, 3, 4});
    CHECK(elements_of<std::int32_t>(r[2]) == std::vector<std::int32_t>{0, 0, 1, 1, 1, 2});
  });
}

TEST_CASE("a routed layer gives each token the weighted sum of its experts") {
  const Index tokens = GENERATE(0, 1, 23);
  const Arrays a = {drawn({tokens, 6}), drawn({tokens, 2}, tl::i32, 0, 4), drawn({tokens, 2}), drawn({4, 6, 6}),
                    drawn({4, 6})};
  const Matrix x = a[0], experts = a[1], scales = a[2], w = a[3], bias = a[4];
  const Matrix expected(tokens, 6, [&](Index i, Index column) {
    double sum = x(i, column);
    for (const Index j : {0, 1}) {
      const auto e = static_cast<Index>(experts(i, j));
      sum += scales(i, j) * (plain::product(x.row_range(i, 1), w.row_range(6 * e, 6))(0, column) + bias(e, column));
    }
    return sum;
  });
  const auto layer = [](const Tensors& t) {
    const auto [rows, places, sorted] = tl::moe_init_routing(t[0], t[1]);
    const tl::Tensor counts = tl::sum(tl::one_hot(sorted, 4), {.dim = 0});
    const Tensors y = tl::grouped_matmul({rows}, {t[3]}, {.group_list = counts, .group_type = 0, .group_list_type = 1});
    return tl::moe_finalize_routing(y[0], places,
                                    {.skip1 = t[0], .bias = t[4], .scales = t[2], .expert_for_source_row = t[1]});
  };
  check_result(a, layer, expected, tl::f32);
}

TEST_CASE("the MoE ops name the argument at fault") {
  const Arrays a = {drawn({3, 8}), array_of<std::int32_t>({0, 3, 1}), drawn({3, 1}, tl::i32, 3, 3), drawn({2, 8, 2})};
  const auto gating = [&](Index k, const tl::MoeGatingTopKOptions& options, const std::string& text) {
    check_refusal(
        a, [&](const Tensors& t) { return tl::moe_gating_top_k(t[0], k, options).y; }, text);
  };
  gating(9, {}, "k is 9, outside [1, 8]");
  gating(1, {.group_count = 3}, "group_count is 3");
  gating(1, {.k_group = 3, .group_count = 2}, "k_group is 3");
  gating(1, {.group_count = 8, .group_select_mode = 1}, "group_select_mode is 1");
  check_refusal(
      a, [](const Tensors& t) { return tl::moe_finalize_routing(t[0], t[1]); }, "expanded_src_to_dst_row holds 3");
  check_refusal(
      a, [](const Tensors& t) { return tl::moe_finalize_routing(t[0], t[1], {.skip2 = t[0]}); }, "skip1 is required");
  check_refusal(
      a, [](const Tensors& t) { return tl::moe_init_routing(t[0], t[2], {.row_idx = t[2]}).expanded_x; },
      "row_idx holds 3");
  check_refusal(
      a, [](const Tensors& t) { return tl::moe_init_routing(t[0], t[2], {.active_num = -1}).expanded_x; },
      "active_num is -1");
  check_refusal(
      a, [](const Tensors& t) { return tl::dequant_swiglu_quant(t[0], {.bias = t[1]}).out; }, "bias cannot be given");
  check_refusal(
      a,
      [](const Tensors& t) {
        return tl::grouped_matmul({t[0]}, {t[3]}, {.group_list = {1, 4}, .group_type = 0})[0];
      },
      "group_list holds 4");
}

TEST_CASE("dequant_swiglu_quant takes a scale and an offset of one element, in any float dtype") {
  const auto [shape, dtype] = GENERATE(table<std::vector<Index>, tl::DType>(
      {{std::vector<Index>{}, tl::f32}, {std::vector<Index>{1}, tl::f16}, {{1, 1}, tl::bf16}, {{2, 1}, tl::f32}}));
  const Arrays a = {drawn({6, 22}, tl::f32, -3, 3), drawn(shape, dtype, 0.0625, 0.0625), drawn(shape, dtype, 3, 3),
                    drawn({2})};
  const auto body = [](const Tensors& t) {
    return Tensors{
        tl::dequant_swiglu_quant(t[0], {.quant_scale = t[1], .quant_offset = t[2], .group_index = {4, 2}}).out};
  };
  const Matrix expected = swiglu(a[0]).map([](double x) { return x * 16 + 3; });
  for_each_run(a, body, [&](const Arrays& results) { CHECK(is_quantised(results[0], expected)); });
  check_refusal(
      a, [](const Tensors& t) { return tl::dequant_swiglu_quant(t[0], {.quant_scale = t[3]}).out; },
      "quant_scale has 2 columns, not 11 or 1");
}

TEST_CASE("moe_init_routing takes a row_idx only if it is a permutation") {
  const std::vector<std::int32_t> experts = {1, 0, 1, 0}, permutation = {3, 0, 1, 2}, repeating = {3, 1, 1, 2};
  const auto with = [&](const std::vector<std::int32_t>& row_idx) {
    return Arrays{drawn({2, 3}), tl::Array::view(experts.data(), {2, 2}), tl::Array::view(row_idx.data(), {2, 2})};
  };
  const auto places = [](const Tensors& t) {
    return tl::moe_init_routing(t[0], t[1], {.row_idx = t[2]}).expanded_row_idx;
  };
  for_each_run(
      with(permutation), [&](const Tensors& t) { return Tensors{places(t)}; },
      [](const Arrays& r) {
        CHECK(elements_of<std::int32_t>(r[0]) == std::vector<std::int32_t>{0, 3, 1, 2});
      });
  check_refusal(with(repeating), places, "row_idx holds 1 more than once");
}

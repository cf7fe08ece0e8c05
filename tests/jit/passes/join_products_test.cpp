#include <functional>
#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/plain_math.hpp"
#include "tests/support/plans.hpp"

namespace {

namespace tl = tilery;
using Tensors = std::vector<tl::Tensor>;
using Body = std::function<Tensors(const tl::Tensor& x, const tl::Tensor& w, const tl::Tensor& bias)>;

/// Checks the results against the interpreter's, and counts the products that are left. `w` is `[3, 24, 24]`.
std::int64_t count_products(const Extents& rows, const Body& body, tl::DType dtype = tl::f32) {
  Extents shape = rows;
  shape.push_back(24);
  const tl::Kernel kernel = tl::jit(
      "products", [&](const tl::Tensor& x, const tl::Tensor& w, const tl::Tensor& b) { return body(x, w, b); },
      {tl::input("x", {shape.begin(), shape.end()}), tl::constant("w", {3, 24, 24}), tl::constant("b", {3, 24})});
  const tl::Array w = tl::Array::random({3, 24, 24}, dtype), bias = tl::Array::random({3, 24}, dtype);
  const auto run_on = [&](const std::string& backend) {
    const tl::ScopedOption option("backend", backend);
    return kernel(tl::Array::random(shape, dtype, {.seed = 1}), w, bias);
  };
  const std::vector<tl::Array> expected = run_on("interpreter");
  for (const std::string& backend : compiling_backends()) {
    const std::vector<tl::Array> got = run_on(backend);
    for (std::size_t i = 0; i < got.size(); ++i) CHECK(plain::error(got[i], expected[i]) <= plain::tolerance(dtype));
  }
  const tl::ScopedOption option("backend", compiling_backends()[0]);
  const tl::detail::Plan& plan = plan_of(kernel, {tl::Array::zeros(shape, dtype), w, bias});
  return std::ranges::count_if(plan.steps, [](const tl::detail::Step& step) { return step.ops[0] == "matmul"; });
}

}  // namespace

TEST_CASE("products of few rows that share an input become one, with their biases and unequal widths") {
  const bool transposes = GENERATE(false, true);
  const tl::DType dtype = GENERATE(tl::f32, tl::f16);
  const auto project = [&](const tl::Tensor& input, const tl::Tensor& w, const tl::Tensor& bias) {
    const tl::Tensor x = tl::tanh(input);
    const auto part = [&](int i, int width) {
      const tl::Tensor matrix = w(i, tl::Slice{0, width});
      return tl::matmul(x, transposes ? matrix : tl::transpose(matrix, 0, 1),
                        {.bias = bias(i, tl::Slice{0, width}), .transpose_b = transposes, .alpha = 0.5});
    };
    return Tensors{tl::relu(part(0, 24)), part(1, 1), part(2, 19) * 2};
  };
  CHECK(count_products({}, project, dtype) == 1);
  CHECK(count_products({2, 3}, project, dtype) == 1);
  CHECK(count_products({17}, project, dtype) == 3);
}

TEST_CASE("narrow products that share an input become one, however many rows they have") {
  const auto project = [](const tl::Tensor& x, const tl::Tensor& w, const tl::Tensor& /*bias*/) {
    return Tensors{tl::matmul(x, w(0, tl::all, tl::Slice{0, 8})), tl::matmul(x, w(1, tl::all, tl::Slice{3, 8}))};
  };
  CHECK(count_products({70}, project) == 1);
}

TEST_CASE("products that differ in more than their weights stay apart") {
  const int difference = GENERATE(range(0, 6));
  CAPTURE(difference);
  const auto project = [&](const tl::Tensor& input, const tl::Tensor& w, const tl::Tensor& bias) {
    const tl::Tensor x = tl::empty({2, 24}, input.dtype());
    x(tl::all) = input;
    const tl::Tensor read = difference == 0 ? x : -x, first = tl::matmul(read, w(0));
    x(tl::all) = first;
    tl::MatmulOptions options{.transpose_b = difference == 1, .alpha = difference == 2 ? 2 : 1};
    if (difference == 3) options.bias = bias(1);
    if (difference == 4) options.out_dtype = tl::f16;
    const tl::Tensor second = tl::matmul(read, difference == 5 ? w(1) * first(0) : w(1), options);
    return Tensors{first, second};
  };
  CHECK(count_products({2}, project, difference == 4 ? tl::bf16 : tl::f32) == 2);
}

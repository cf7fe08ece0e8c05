// The comparison of arrays, and the error bounds: what they admit, and what they catch.
#include "runtime/verify/oracle.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <tilery/tilery.hpp>

#include "runtime/source/tracing.hpp"
#include "runtime/verify/accuracy.hpp"
#include "runtime/verify/interpreter.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

namespace {

using Unary = Tensor (*)(Tensor);

detail::Graph graph_of(Unary function, const std::vector<KernelArgument>& args) {
  const auto body = [=](std::span<const detail::Binding> x) { return std::vector{function(Tensor(x[0]))}; };
  return detail::trace_kernel({"k", {input("x")}, body}, args);
}

/// What the oracle says of a function of one tensor.
struct Judged {
  Judged(Unary function, const Array& x, bool keep_promoted = true)
      : args{x}, graph(graph_of(function, args)), oracle(graph, args, keep_promoted) {}

  [[nodiscard]] bool admits(const Array& result) const { return oracle.judge(args, {&result, 1}).empty(); }
  [[nodiscard]] bool admits(Unary rival) const { return admits(detail::interpret(graph_of(rival, args), args)[0]); }

  std::vector<KernelArgument> args;
  detail::Graph graph;
  detail::Oracle oracle;
};

Array nudged(float x, int ulps) {
  for (int i = 0; i < ulps; ++i) x = std::nextafter(x, HUGE_VALF);
  return numbers({x});
}

}  // namespace

TEST_CASE("compare knows NaN, infinities, large integers and shares", "[verify][compare]") {
  const Tolerance loose{.rtol = 1e30, .atol = 1e30};
  CHECK(compare(numbers({NAN, HUGE_VALF, 0}), numbers({NAN, HUGE_VALF, -0.0F})).passed);
  CHECK_FALSE(compare(numbers({NAN}), numbers({1}), loose).passed);
  CHECK_FALSE(compare(numbers({1}), numbers({HUGE_VALF}), loose).passed);
  CHECK_FALSE(compare(array_of(Extents{(1LL << 60) + 1}), array_of(Extents{1LL << 60})).passed);
  CHECK(compare(numbers({11}), numbers({8}), {.rtol = 0.25, .atol = 1}).passed);
  CHECK_FALSE(compare(numbers({8}), numbers({11}), {.rtol = 0.125, .atol = 1}).passed);
  CHECK(compare(numbers({1, 1, 1, 2}), numbers({1, 1, 1, 1}), {.max_mismatch = 0.25}).passed);
  CHECK_FALSE(compare(numbers({1, 1, 2, 2}), numbers({1, 1, 1, 1}), {.max_mismatch = 0.25}).passed);
  CHECK_THAT(compare(numbers({1}, f16), numbers({1})).text, mentions("it is f16[1], but its golden is f32[1]"));
  CHECK_THROWS_WITH(compare(numbers({1}), numbers({1}), {.rtol = -1}), mentions("must not be negative"));
}

TEST_CASE("a report says where the errors lie, and is valid JSON whatever the values", "[verify][compare]") {
  const Array got = Array::zeros({4, 9});
  for (const int i : {10, 13, 16, 19, 22, 25}) got.data<float>()[i] = NAN;
  const Report report = compare(got, Array::zeros({4, 9}));
  CHECK_THAT(report.text,
             mentions("only indices 1 and 2 of dim 0") && mentions("only indices 1 to 7 in steps of 3 of dim 1"));
  const nlohmann::json parsed = nlohmann::json::parse(report.json).at(0);
  CHECK(parsed["worst_absolute"] == "inf");
  CHECK(parsed["first"][0]["got"] == "nan");
  CHECK(compare(got, got).json == "[]");
}

TEST_CASE("the bounds are as wide as an op's accuracy", "[verify][oracle]") {
  const Judged sum([](Tensor x) { return x + 0.1; }, numbers({1})),
      power([](Tensor x) { return exp(x); }, numbers({0.1F}));
  CHECK(sum.admits(nudged(1.1F, 0)));
  CHECK_FALSE(sum.admits(nudged(1.1F, 1)));
  CHECK(power.admits(nudged(std::exp(0.1F), 3)));
  CHECK_FALSE(power.admits(nudged(std::exp(0.1F), 6)));
  CHECK_FALSE(power.admits(numbers({NAN})));
}

TEST_CASE("the bounds admit an FMA, any order of a sum, and a half that stays promoted", "[verify][oracle]") {
  const float x = 1 + 0x1p-12F;
  const Judged fused([](Tensor t) { return t * t - 1; }, numbers({x}));
  CHECK(fused.admits(numbers({0x1p-11F})));
  CHECK(fused.admits(numbers({0x1p-11F + 0x1p-24F})));
  const Judged order([](Tensor t) { return sum(t, {.keepdim = true}); }, numbers({1e8F, 1, -1e8F}));
  CHECK((order.admits(numbers({0})) && order.admits(numbers({1}))));

  const Unary there_and_back = [](Tensor t) { return (t + 2048) - 2048; };
  CHECK(Judged(there_and_back, numbers({1}, f16)).admits(numbers({0}, f16)));
  CHECK(Judged(there_and_back, numbers({1}, f16)).admits(numbers({1}, f16)));
  CHECK_FALSE(Judged(there_and_back, numbers({1}, f16), false).admits(numbers({1}, f16)));
  CHECK_FALSE(Judged([](Tensor t) { return cast(cast(t, f16), f32); }, numbers({2049})).admits(numbers({2049})));
}

TEST_CASE("only a product of two bf16 tensors may flush subnormals", "[verify][oracle]") {
  Floats elements(8 * 8);
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = i % 2 == 0 ? 0x1p-130F : 0;
  for (std::size_t i = 0; i < 8; i += 2) elements[i] = 0x1p100F;
  const Array x = numbers(elements, bf16);
  const Unary narrow = [](Tensor t) {
    const Tensor square = reshape(t, {8, 8});
    return matmul(square(Slice{1, 8}), square, {.transpose_b = true, .out_dtype = f32});
  };
  const Unary mixed = [](Tensor t) {
    const Tensor square = reshape(t, {8, 8});
    return matmul(square(Slice{1, 8}), cast(square, f32), {.transpose_b = true});
  };
  const Array flushed = Array::zeros({7, 8});
  CHECK(Judged(narrow, x).admits(flushed));
  CHECK_FALSE(Judged(mixed, x).admits(flushed));

  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  CHECK(Judged(narrow, x).admits(jit("narrow", narrow)(x)[0]));
  CHECK(values(jit("mixed", mixed)(x)[0])[0] == 0x1p-28F);
}

TEST_CASE("the bounds catch small faults in long sums", "[verify][oracle]") {
  const Array x = Array::random({16, 300});
  const Judged product([](Tensor t) { return matmul(t, t, {.transpose_b = true}); }, x);
  CHECK_FALSE(product.admits([](Tensor t) {
    return matmul(t(all, Slice{0, 299}), t(all, Slice{0, 299}), {.transpose_b = true});
  }));
  CHECK_FALSE(product.admits([](Tensor t) { return matmul(t, cast(t, bf16), {.transpose_b = true}); }));
  CHECK_FALSE(Judged([](Tensor t) { return softmax(t); }, x).admits([](Tensor t) { return softmax(t) * 1.0001; }));
  CHECK_FALSE(
      Judged([](Tensor t) { return layer_norm(t); }, x).admits([](Tensor t) { return layer_norm(t, {.eps = 1e-4}); }));
  CHECK_FALSE(Judged([](Tensor t) { return var(t, {.dim = 1}); }, x).admits([](Tensor t) {
    return var(t, {.dim = 1, .correction = 0});
  }));
  CHECK_FALSE(
      Judged([](Tensor t) { return gelu(t); }, x).admits([](Tensor t) { return gelu(t, {.approximate = "tanh"}); }));
}

TEST_CASE("a discrete result may differ only where the bounds straddle the decision", "[verify][oracle]") {
  const Judged floored([](Tensor t) { return cast(exp2(t), i32); }, numbers({3, 3.1F}));
  CHECK((floored.admits(numbers({7, 8}, i32)) && floored.admits(numbers({8, 8}, i32))));
  CHECK_FALSE(floored.admits(numbers({8, 7}, i32)));

  const Array close = numbers({0, 1, std::nextafter(1.0F, 2.0F), 2});
  const Judged ranked([](Tensor t) { return topk(exp(t), 3).indices; }, close);
  CHECK((ranked.admits(numbers({3, 2, 1}, i64)) && ranked.admits(numbers({3, 1, 2}, i64))));
  CHECK_FALSE(ranked.admits(numbers({2, 3, 1}, i64)));
  CHECK_FALSE(Judged([](Tensor t) { return topk(t, 3).indices; }, close).admits(numbers({3, 1, 2}, i64)));

  const Judged chosen([](Tensor t) { return where(exp2(t) >= 8, 10, t); }, numbers({3, 4}));
  CHECK((chosen.admits(numbers({3, 10})) && chosen.admits(numbers({10, 10}))));
  CHECK_FALSE(chosen.admits(numbers({10, 4})));
}

TEST_CASE("an item in doubt leaves the oracle without an opinion", "[verify][oracle]") {
  const Unary pick = [](Tensor t) { return t((exp2(t(0)) >= 8).item()); };
  CHECK(Judged(pick, numbers({3, 5})).oracle.tightness() == 0);
  CHECK(Judged(pick, numbers({4, 5})).oracle.tightness() == 1);
}

TEST_CASE("a saved tolerance admits the bounds, and stays a test", "[verify][oracle]") {
  const Judged mixed([](Tensor t) { return cast(t * t + t, f32); }, Array::random({100}, bf16));
  const Array golden = detail::interpret(mixed.graph, mixed.args)[0];
  const Tolerance tolerance = mixed.oracle.tolerance_for(1, golden);
  const Unary promoted = [](Tensor t) { return cast(t, f32) * t + t; };
  CHECK(compare(detail::interpret(graph_of(promoted, mixed.args), mixed.args)[0], golden, tolerance).passed);
  CHECK(tolerance.atol < 0.02);
  CHECK(tolerance.max_mismatch == 0);
}

TEST_CASE("verify_passes names the first pass that changes the result", "[verify][passes]") {
  const std::vector<KernelArgument> args = {Array::random({50})};
  const auto passes = [&](const detail::PassVisitor& visit) {
    visit("harmless", graph_of([](Tensor t) { return 1 / (1 + exp(-t)); }, args));
    visit("faulty", graph_of([](Tensor t) { return 1 / (1 + exp(t)); }, args));
    visit("later", graph_of([](Tensor t) { return t; }, args));
  };
  CHECK_THROWS_WITH(detail::verify_passes(graph_of([](Tensor t) { return sigmoid(t); }, args), args, {}, passes),
                    mentions("the pass faulty changes the result"));
}

TEST_CASE("an addend may be rounded with the partial sums of an exact product, and by no more", "[oracle]") {
  const Unary as_bias = [](Tensor x) {
    set_cube_tile_shapes({1, 1}, {1, 1}, {1, 1});
    return matmul(full({1, 2}, 1.0), reshape(x(Slice{0, 2}), {2, 1}), {.bias = x(Slice{2, 3})});
  };
  const Unary added = [](Tensor x) {
    set_cube_tile_shapes({1, 1}, {1, 1}, {1, 1});
    return x(2) + matmul(full({1, 2}, 1.0), reshape(x(Slice{0, 2}), {2, 1}));
  };
  for (const Unary function : {as_bias, added}) {
    const Judged judged(function, numbers({1000, -1000, 0.1F}));
    float in_order = 0.1F + 1000 - 1000, wrong = 0.101F;
    CHECK(judged.admits(Array::view(&in_order, {1, 1})));
    CHECK_FALSE(judged.admits(Array::view(&wrong, {1, 1})));
  }
}

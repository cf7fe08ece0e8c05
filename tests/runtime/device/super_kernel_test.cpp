#include <optional>
#include <random>
#include <tilery/tilery.hpp>

#include "tests/runtime/device/kernels.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;

namespace {

/// Ops on earlier values and stores to `state`, each in one of two scopes or in none. So scopes are often split, and
/// their regions have every kind of dependence, on memory that the compiler reuses too.
std::vector<Tensor> tangled_network(unsigned seed, bool has_scopes, const Tensor& x, Tensor state) {
  std::minstd_rand random(seed);
  std::vector<Tensor> values = {x, x * 0.5};
  for (int op = 0; op < 24; ++op) {
    const Tensor a = values[random() % values.size()], b = values[random() % values.size()];
    std::optional<SuperKernel> scope;
    if (const auto choice = random() % 6; choice > 0 && has_scopes) scope.emplace(choice == 1 ? "rare" : "common");
    const auto kind = random() % 6;
    if (kind == 0) state(all) = a - b;
    if (kind == 1) values.push_back(a + state);
    if (kind == 2) values.push_back(softmax(a, {.dim = 0}));
    if (kind == 3) values.push_back(cumsum(a, {.dim = 1}) * 0.1);
    if (kind >= 4) values.push_back(tanh(matmul(a, b)));
  }
  state(0) += 1;
  return {values.end() - std::min<std::ptrdiff_t>(std::ssize(values), 6), values.end()};
}

}  // namespace

TEST_CASE("super kernels change no bit of any result, on any count of cores", "[super_kernel]") {
  const unsigned seed = GENERATE(range(1U, 13U));
  CAPTURE(seed);
  const auto network = [seed](bool has_scopes) {
    return jit("tangled", [=](Tensor x, Tensor state) { return tangled_network(seed, has_scopes, x, state); });
  };
  const auto run = [&](const Kernel& kernel, int cores) {
    const ScopedOption count("cores", cores);
    const Array state = Array::random({72, 72}, f32, {.seed = 2});
    std::vector<Array> results = kernel(Array::random({72, 72}), state);
    results.push_back(state);
    return results;
  };
  const std::vector<Array> expected = run(network(false), 1);
  const Kernel scoped = network(true);
  for (const int cores : {1, 2, 2, 2, 4, 4}) CHECK(std::ranges::equal(run(scoped, cores), expected, test::same_bits));
}

TEST_CASE("explain lists what a super kernel holds, and why it was split", "[super_kernel]") {
  const bool middle_inside = GENERATE(true, false);
  const Kernel kernel = jit("chain", [middle_inside](Tensor x) {
    std::optional<SuperKernel> scope(std::in_place, "sp1");
    x = matmul(x, x);
    if (!middle_inside) scope.reset();
    x = cumsum(x, {.dim = 0});
    if (!middle_inside) scope.emplace("sp1");
    return matmul(x, x);
  });
  const std::string text = kernel.explain(Array::zeros({16, 16}));
  CAPTURE(text);
  CHECK_THAT(text, mentions("super kernel sp1"));
  const std::size_t split = text.find("split");
  REQUIRE((split == std::string::npos) == middle_inside);
  if (!middle_inside) CHECK_THAT(text.substr(split, text.find('\n', split) - split), mentions("cumsum"));

  const ScopedOption off("super_kernels", false);
  CHECK_THAT(kernel.explain(Array::zeros({16, 16})), !mentions("super kernel sp1"));
}

TEST_CASE("explain names the ops that are fused across the edge of a scope", "[super_kernel]") {
  const Kernel kernel = jit("edges", [](Tensor x) {
    std::optional<SuperKernel> scope(std::in_place, "sp1");
    x = matmul(x, x);
    scope.emplace("sp2");
    x = exp(x);
    scope.reset();
    return tanh(x) + 1;
  });
  const Array x = Array::zeros({16, 16});
  CHECK_THAT(kernel.explain(x), mentions("edge of a scope: exp from sp2") && mentions("tanh, add from outside"));
  const ScopedOption off("super_kernels", false);
  CHECK_THAT(kernel.explain(x), !mentions("edge of a scope"));
}

TEST_CASE("the many results of a super kernel are arrays of their own, launch after launch", "[super_kernel]") {
  const Kernel kernel = jit("many_results", [](Tensor x) {
    const SuperKernel scope("sp1");
    std::vector<Tensor> results;
    for (int row = 0; row < 300; ++row) results.push_back(x(row, Slice{0, 300 + row % 3 * 1000}) + 1);
    return results;
  });
  const Array x = Array::zeros({300, 2300});
  for (int row = 0; row < 300; ++row) std::fill_n(x.data<float>() + row * 2300, 2300, row);
  std::vector<Array> kept;
  for (int launch = 0; launch < 4; ++launch) {
    const std::vector<Array> results = kernel(x);
    for (int row = 0; row < 300; ++row) REQUIRE(test::all_are(results[row], static_cast<float>(row + 1)));
    kept.push_back(results[launch * 50]);
  }
  for (int launch = 0; launch < 4; ++launch) CHECK(test::all_are(kept[launch], static_cast<float>(launch * 50 + 1)));
}

TEST_CASE("a long super kernel reuses the memory of what it has finished with", "[super_kernel]") {
  const auto towers = [](Tensor x, Tensor w) {
    const SuperKernel scope("sp1");
    Tensor left = x, right = x * 0.5;
    for (int layer = 0; layer < 20; ++layer) {
      left = tanh(matmul(left, w));
      right = tanh(matmul(right, w));
    }
    return std::vector{left, right};
  };
  const Kernel kernel = jit("towers", towers, {input("x", {Dynamic, 64}), input("w", {64, 64})});
  const Array x = Array::random({40, 64}), w = Array::random({64, 64});
  const std::string text = kernel.explain(x, w);
  CHECK_THAT(text, mentions("side by side"));
  CHECK_THAT(text, mentions("in workspace 3") && !mentions("in workspace 6"));
  const ScopedOption cores("cores", 2);
  const std::vector<Array> scoped = kernel(x, w);
  const ScopedOption off("super_kernels", false);
  CHECK(std::ranges::equal(scoped, kernel(x, w), test::same_bits));
}

TEST_CASE("an error in a super kernel comes out of the call, and the next call works", "[super_kernel]") {
  const Kernel kernel = jit("branches", [](Tensor x, Tensor rows) {
    const SuperKernel scope("sp1");
    return std::vector{matmul(x, x), matmul(index_select(x, 0, rows), x)};
  });
  const ScopedOption cores("cores", 2);
  const Array x = Array::random({64, 64}, f32, {.low = 1, .high = 1}), rows = Array::zeros({64}, i64);
  rows.data<std::int64_t>()[9] = 640;
  CHECK_THROWS_WITH(kernel(x, rows), mentions("640") && mentions("super_kernel_test.cpp:"));
  CHECK(test::all_are(kernel(x, Array::zeros({64}, i64))[1], 64));
}

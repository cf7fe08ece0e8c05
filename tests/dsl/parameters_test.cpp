// Lists of tensors, entries without dims, and numbers that are known only at run time.
#include <cmath>
#include <set>
#include <tilery/tilery.hpp>

#include "runtime/kernel/case_kernel.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

namespace {

Tensor horner(Tensor x, const std::vector<Tensor>& coefficients) {
  Tensor y = zeros(x.valid_shape());
  for (const Tensor& coefficient : coefficients) y = y * x + coefficient;
  probe(y, "y");
  return y;
}

}  // namespace

TEST_CASE("a last vector of tensors takes the remaining arguments", "[dsl][parameters]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Array x = numbers({2, 3}), one = numbers({1}), five = numbers({5, 6});
  for (const Kernel& kernel : {jit("horner", horner), jit("horner", horner, {input("x", {"n"}), constant("c")})}) {
    CHECK(values(kernel(x)[0]) == Floats{0, 0});
    CHECK(values(kernel(x, one, five)[0]) == Floats{7, 9});
    CHECK(values(kernel(x, one)[0]) == Floats{1, 1});
    CHECK(values(kernel(x, std::vector{one, five})[0]) == Floats{7, 9});
    CHECK(kernel.compile_count() == 3);
    CHECK(values(kernel.probes(x, five).at("y")) == Floats{5, 6});
    CHECK_THROWS_WITH(kernel(), mentions("takes at least 1 arguments"));
  }
}

TEST_CASE("a list has one entry for all its tensors, or one for each", "[dsl][parameters]") {
  const Array x = numbers({2, 3}), one = numbers({1});
  const Kernel alike = jit("horner", horner, {input("x", {"n"}), input("c", {"n"})});
  CHECK_THROWS_WITH(alike(x, x, one), mentions("n is 2 in argument x but 1 in argument c[1]"));

  const Kernel each = jit("horner", horner, {input("x"), constant("slope"), scalar("offset")});
  CHECK(values(each(x, x, 0.5)[0]) == Floats{4.5, 9.5});
  CHECK_THROWS_WITH(each(x, x, 0.5, x), mentions("takes 3 arguments, [x, slope, offset], but got 4"));
}

TEST_CASE("a kernel with a list is saved as a case", "[dsl][parameters]") {
  const TempFolder folder;
  jit("horner", horner, {input("x"), constant("c")})
      .save(folder.path("case"), numbers({2}), numbers({3}), numbers({4}));
  const detail::Case saved = detail::load_case(folder.path("case"));
  CHECK(values(kernel_of(saved)(saved.arguments)[0]) == Floats{10});
}

TEST_CASE("a scalar entry for a tensor takes any number, and compiles once", "[dsl][parameters]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("scale", [](Tensor x, Tensor by) { return x * by; }, {input("x"), scalar("by")});
  const Array x = numbers({1, 2});
  CHECK(values(kernel(x, 0.5)[0]) == Floats{0.5, 1});
  CHECK(values(kernel(x, 3)[0]) == Floats{3, 6});
  CHECK(kernel.compile_count() == 1);
  CHECK_THROWS_WITH(kernel(x, x), mentions("argument by is f32[2], of rank 1"));

  Stream stream;
  std::vector<Array> results;
  for (int i = 0; i < 300; ++i) results.push_back(kernel.launch(stream, x, i + 0.5)[0]);
  stream.synchronize();
  for (int i = 0; i < 300; ++i) CHECK(values(results[i])[0] == i + 0.5);
}

TEST_CASE("the arrays of float arguments are reused, but none that is held", "[dsl][parameters]") {
  const KernelArgument held = 1.5;
  const Kernel folding = jit("fold", [](Tensor x, Tensor c) { return x + c * 2; }, {input("x"), constant("c")});
  const ScopedOption quiet("log_level", "error");
  std::set<const std::byte*> seen;
  for (int i = 0; i < 200; ++i) {
    const KernelArgument number = static_cast<float>(i);
    seen.insert(number.array->raw_data());
    CHECK(values(folding(numbers({1}), number)[0]) == Floats{1 + 2.0F * static_cast<float>(i)});
  }
  CHECK(*held.array->data<float>() == 1.5);
  CHECK(seen.size() < 100);
}

TEST_CASE("alpha, eps and scale may be known only at run time", "[dsl][parameters]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const DType dtype = GENERATE(f32, f16);
  const Array x = Array::random({1, 2, 5, 8}, dtype);
  const auto all_four = [](const Tensor& t, const auto& number) {
    return std::vector{matmul(t, t, {.transpose_b = true, .alpha = number}), layer_norm(t, {.eps = number}),
                       rms_norm(t, {.eps = number}), attention(t, t, t, {.scale = number})};
  };
  const Kernel late = jit("late", [&](Tensor t, Tensor number) { return all_four(t, number); });
  for (const double number : {0.25, 2.0}) {
    const std::vector<Array> got = late(x, number),
                             want = jit("early", [&](Tensor t) { return all_four(t, number); })(x);
    for (std::size_t op = 0; op < want.size(); ++op) {
      CAPTURE(dtype, number, op);
      CHECK(got[op].dtype() == dtype);
      CHECK_THAT(values(got[op]), Catch::Matchers::Approx(values(want[op])).margin(dtype == f32 ? 1e-5 : 8e-3));
    }
    const Report report = late.verify(x, number);
    INFO(report.text);
    CHECK(report.passed);
  }
  CHECK(late.compile_count() == 1);
}

TEST_CASE("a tensor for alpha, eps or scale is one float", "[dsl][parameters][error]") {
  const auto refusal = [](auto body) { jit("bad", body)(Array::zeros({1, 1, 2, 2})); };
  CHECK_THROWS_WITH(refusal([](Tensor x) { return matmul(x, x, {.alpha = x}); }),
                    mentions("alpha is") && mentions("rank 0"));
  CHECK_THROWS_WITH(refusal([](Tensor x) { return rms_norm(x, {.eps = zeros({}, i32)}); }), mentions("eps is i32[]"));
  CHECK_THROWS_WITH(refusal([](Tensor x) { return attention(x, x, x, {.scale = x}); }), mentions("attention: scale"));
  CHECK_THROWS_WITH(refusal([](Tensor x) { return matmul(cast(x, i8), cast(x, i8), {.alpha = zeros({})}); }),
                    mentions("an i32 result needs an integer"));
}

TEST_CASE("tensors have %, << and >>, which round down", "[dsl][parameters]") {
  const Array x = numbers({-7, 7}, i32);
  CHECK(Everywhere([](Tensor t) { return t % 4; }).gives(x) == Floats{1, 3});
  CHECK(Everywhere([](Tensor t) { return 9 % t; }).gives(x) == Floats{-5, 2});
  CHECK(Everywhere([](Tensor t) { return t << 2; }).gives(x) == Floats{-28, 28});
  CHECK(Everywhere([](Tensor t) { return t >> 1; }).gives(x) == Floats{-4, 3});
}

// The work of compiling grows in proportion to the program. It is counted here, never timed.
#include <tilery/tilery.hpp>

#include "runtime/source/tracing.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

/// The terms of all the integer expressions that compiling built.
std::size_t count_terms(const detail::Plan& plan) {
  const detail::ExprPool& exprs = plan.graph->exprs;
  std::size_t terms = 0;
  for (std::size_t e = 0; e < exprs.size(); ++e) terms += exprs[static_cast<detail::Expr>(e)].sum.terms.size();
  return terms;
}

std::size_t count_waits(const detail::Plan& plan) {
  std::size_t waits = 0;
  detail::for_each_statement(plan.body, [&](const detail::Statement& statement) {
    if (const auto* overlap = statement.as<detail::Overlap>()) {
      for (const int count : overlap->predecessor_counts) waits += static_cast<std::size_t>(count);
    }
  });
  return waits;
}

Kernel joining(int parts) {
  return jit("cat", [parts](Tensor x, Tensor lengths) {
    std::vector<Tensor> pieces;
    for (int i = 0; i < parts; ++i) pieces.push_back(x(Slice{0, lengths(i % 4).item()}) + i);
    const Tensor joined = cat(pieces);
    return sum(joined * arange(joined.valid_shape(0)));
  });
}

Kernel peeling(int slices) {
  const auto peel = [slices](Tensor x, Int k) {
    Tensor rest = clone(x);
    for (int i = 0; i < slices; ++i) rest = slice(rest, {.start = k, .stop = -1});
    return rest;
  };
  return jit("peel", peel, {input("x", {"n"}), scalar("k")});
}

}  // namespace

TEST_CASE("the offsets in a cat of many dynamic extents take linear room", "[compile][growth]") {
  const Everywhere::Arguments args = {counting({3}, i64), numbers({2, 0, 3, 1}, i32)};
  CHECK(count_terms(plan_of(joining(400), args)) < 3 * count_terms(plan_of(joining(200), args)));
}

TEST_CASE("a cat is right around the length at which a sum becomes one term", "[compile][growth]") {
  const Everywhere::Arguments args = {counting({3}, i64), numbers({2, 0, 3, 1}, i32)};
  const ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const int parts = GENERATE(32, 33, 34, 100), lengths[] = {2, 0, 3, 1};
  std::int64_t expected = 0;
  for (int i = 0, at = 0; i < parts; ++i) {
    for (int j = 0; j < lengths[i % 4]; ++j) expected += (i + j) * at++;
  }
  CHECK(*joining(parts)(args)[0].data<std::int64_t>() == expected);
}

TEST_CASE("equal names mean equal extents, however long the signature", "[compile][growth]") {
  using detail::message;
  const int twin = GENERATE(0, 31, 32, 70);
  detail::KernelSource source{"k", {}, {}};
  for (int i = 0; i < 80; ++i)
    source.signature.push_back(input(message("x{}", i), {message("n{}", i == 79 ? twin : i)}));
  Everywhere::Arguments args(80, counting({2}));
  detail::check_arguments(source, args);
  args.back() = counting({3});
  CHECK_THROWS_WITH(detail::check_arguments(source, args),
                    mentions(message("is 2 in argument x{} but 3 in argument x79", twin)));
}

TEST_CASE("a chain of dynamic slices is right, and its offsets take linear room", "[compile][growth]") {
  const Everywhere::Arguments args = {counting({303}), 2};
  CHECK(count_terms(plan_of(peeling(400), args)) < 3 * count_terms(plan_of(peeling(200), args)));

  for (const std::string& name : backend_names()) {
    const ScopedOption backend("backend", name);
    CHECK(values(peeling(100)(args)[0]) == Floats{200, 201, 202});
    CHECK(peeling(102)(args)[0].size() == 0);
  }
}

TEST_CASE("a slice at the end of a long sum keeps its bound", "[compile][growth]") {
  Everywhere([](Tensor x, Tensor steps) {
    Int at = 0;
    for (int i = 0; i < 70; ++i) {
      const Int length = max(min(steps(0).item(), 3), 0);
      CHECK(x(Slice{at, at + length}).shape(0).value() == 3);
      at += length;
    }
    return x(at);
  }).only_static()(counting({200}), numbers({2}, i32));
}

TEST_CASE("a branch of a super kernel waits for the last store to its box alone", "[compile][growth]") {
  const int boxes = GENERATE(1, 16, 100);
  constexpr int branches = 200;
  const Kernel kernel = jit("branches", [boxes](Tensor x, Tensor out) {
    const SuperKernel scope("all");
    for (int i = 0; i < branches; ++i) out(i * 7 % boxes) = cumsum(out(i * 7 % boxes) + x, {.dim = 0}) / 4;
    return cumsum(out, {.dim = 0});
  });
  const auto fresh = [&] { return Everywhere::Arguments{counting({2}), Array::zeros({boxes, 2})}; };
  const detail::Plan& plan = plan_of(kernel, fresh());
  CHECK(count_waits(plan) < 4 * plan.steps.size());
  const Floats got = values(kernel(fresh())[0]);
  const ScopedOption off("super_kernels", false);
  CHECK(got == values(kernel(fresh())[0]));
}

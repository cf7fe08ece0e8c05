#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

template <class Body>
std::string plan_text(const Body& body) {
  const Signature signature = {inout("x", {24, 24}), input("y", {24, 24}), scalar("m"), scalar("n")};
  return jit("k", body, signature).explain(counting({24, 24}), counting({24, 24}, i64), 4, 5);
}

std::string printed(Bool (*condition)(Int m, Int n)) {
  const std::string text =
      plan_text([=](Tensor x, Tensor, Int m, Int n) { cond(condition(m, n), [&] { x(0) += 1; }); });
  const std::size_t start = text.find("  if ") + 5;
  return text.substr(start, text.find("  (", start) - start);
}

}  // namespace

TEST_CASE("explain prints a condition as people write it", "[explain]") {
  CHECK(printed([](Int, Int n) { return n > 512; }) == "n > 512");
  CHECK(printed([](Int, Int n) { return n >= 512; }) == "n >= 512");
  CHECK(printed([](Int, Int n) { return n < 512; }) == "n < 512");
  CHECK(printed([](Int, Int n) { return !(n > 512); }) == "n <= 512");
  CHECK(printed([](Int m, Int n) { return m + 1 < n; }) == "m + 1 < n");
  CHECK(printed([](Int, Int n) { return 3 != n % 4; }) == "n % 4 != 3");
  CHECK(printed([](Int m, Int n) {
          const Bool first = m > 1, both = first && n == 2;
          return both || m < 0;
        }) == "(m > 1 && n == 2) || m < 0");
  CHECK(printed([](Int m, Int n) {
          const Bool first = m > 1;
          return !(first && n == 2);
        }) == "m <= 1 || n != 2");
}

TEST_CASE("explain says why a loop is serial", "[explain]") {
  const std::string meeting = plan_text([](Tensor x, Tensor, Int, Int n) {
    for (Int i : loop(n)) x(i + 1) = x(i);
  });
  CHECK_THAT(meeting, mentions("serial because two iterations may touch the same elements of x f32[24, 24]") &&
                          mentions("stored to at ") && !mentions("item()"));
  const std::string indirect = plan_text([](Tensor x, Tensor y, Int, Int n) {
    for (Int i : loop(n)) x(y(0, i).item()) += 1;
  });
  CHECK_THAT(indirect, mentions("an offset comes from item()") && mentions(".parallel"));
  const std::string with_tensor = plan_text([](Tensor x, Tensor y, Int, Int n) {
    Tensor sum = full({24}, 0);
    for (Int i : loop(n)) sum = sum * 2 + y(i);
    x(0) = sum;
  });
  CHECK_THAT(with_tensor, mentions("serial because it carries a Tensor f32[24]"));
  const std::string with_int = plan_text([](Tensor x, Tensor, Int m, Int n) {
    for (Int i : loop(n)) m = m + i;
    x(m) += 1;
  });
  CHECK_THAT(with_int, mentions("serial because it carries an Int"));
  const std::string independent = plan_text([](Tensor x, Tensor, Int, Int n) {
    for (Int i : loop(n)) x(i) += 1;
  });
  CHECK_THAT(independent, mentions("parallel loop") && !mentions("because"));
}

TEST_CASE("explain says where a step calls scalar code", "[explain]") {
  const ScopedOption backend("backend", GENERATE(from_range(compiling_backends())));
  CHECK_THAT(plan_text([](Tensor x, Tensor y, Int, Int) { x(all) = cast(pow(y, y), i32); }),
             mentions("calls scalar code for pow\n"));
  CHECK_THAT(plan_text([](Tensor x, Tensor y, Int, Int) { x(all) = cast(remainder(y, y + 1), f32); }),
             mentions("calls scalar code for casts from i64 beyond 32 bits, remainder\n"));
  CHECK_THAT(plan_text([](Tensor x, Tensor, Int, Int) { x(all) = remainder(matmul(x, x), x); }),
             mentions("epilogue on each block, calls scalar code for remainder with huge quotients"));
  CHECK_THAT(plan_text([](Tensor x, Tensor, Int, Int) { x(all) = pow(sin(x), x); }), !mentions("scalar code"));
  CHECK_THAT(plan_text([](Tensor x, Tensor y, Int, Int) { x(all) = cast(floor_divide(y, 3) % -7, i32); }),
             !mentions("scalar code"));
}

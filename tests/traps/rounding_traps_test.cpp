// Results that a fused step could make disagree with each other, or with the same ops run one by one.
#include <cmath>
#include <vector>

#include "dsl/primitives.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

namespace {

using Tensors = std::vector<Tensor>;

/// Longer than two vectors, with a tail.
Floats all_of(float value) { return Floats(37, value); }

}  // namespace

TEST_CASE("a scalar is rounded to a half before a comparison or a remainder", "[traps][rounding]") {
  const DType dtype = GENERATE(f16, bf16);
  const auto body = [](Tensor x, Tensor tenth) {
    return Tensors{x == 0.1, 0.1 >= x,      x <= 0.1,          x == tenth(0),
                   x != 0.1, x<0.1, x> 0.1, remainder(x, 0.1), fmod(x, 0.1)};
  };
  const std::vector<Array> y = Everywhere(body)(numbers(all_of(0.1F), dtype), numbers({0.1F}));
  for (std::size_t i = 0; i < y.size(); ++i) {
    CAPTURE(dtype, i);
    CHECK(values(y[i]) == all_of(i < 4 ? 1 : 0));
  }
}

TEST_CASE("an integer is rounded to a half before a comparison", "[traps][rounding]") {
  const auto body = [](Tensor x, Tensor whole, Int n) { return (x == whole) & (x == n) & (x == 257); };
  CHECK(Everywhere(body).gives(numbers(all_of(256), bf16), numbers(all_of(257), i32), 257) == all_of(1));
}

TEST_CASE("arithmetic keeps the precision of its scalar", "[traps][rounding]") {
  CHECK(Everywhere([](Tensor x) { return x - 257; }).gives(numbers(all_of(256), bf16)) == all_of(-1));
}

TEST_CASE("the users of a stored half see what is stored", "[traps][rounding]") {
  const auto body = [](Tensor x) {
    const Tensor y = x * x;
    return Tensors{y, y * 0.5, cast(y, f32)};
  };
  for (const Array& y : Everywhere(body)(numbers(all_of(300), f16))) CHECK(values(y) == all_of(HUGE_VALF));
}

TEST_CASE("an op whose result jumps sees the rounded half", "[traps][rounding]") {
  const auto gives = [](Tensor (*body)(Tensor), float x) { return Everywhere(body).gives(numbers(all_of(x), f16)); };
  CHECK(gives([](Tensor x) { return isinf(x * x); }, 300) == all_of(1));
  CHECK(gives([](Tensor x) { return isfinite(cast(x * x, f32)); }, 300) == all_of(0));
  CHECK(gives([](Tensor x) { return logical_not(x * x); }, 1e-4F) == all_of(1));
  CHECK(gives([](Tensor x) { return sign(x * x); }, 1e-4F) == all_of(0));
  CHECK(gives([](Tensor x) { return x + 1e-4 > x; }, 1) == all_of(0));
  CHECK(gives([](Tensor x) { return floor(x - 1e-4); }, 1) == all_of(1));
  CHECK(gives([](Tensor x) { return ceil(x + 1e-4); }, 1) == all_of(1));
  CHECK(gives([](Tensor x) { return cast(x - 1e-4, i32); }, 1) == all_of(1));
  CHECK(gives([](Tensor x) { return floor_divide(x - 1e-4, 1); }, 1) == all_of(1));
  CHECK(gives([](Tensor x) { return fmod(x - 1e-4, 1); }, 1) == all_of(0));
}

TEST_CASE("halves that round to the same value tie in argmax and in a sort", "[traps][rounding]") {
  const auto body = [](Tensor x) { return Tensors{argmax(x + 1), argmin(1 - x), topk(x + 1, 1).indices}; };
  for (const Array& y : Everywhere(body)(numbers({0, 1e-4F, 2e-4F}, f16))) CHECK(values(y) == Floats{0});
}

TEST_CASE("an FMA never takes just one of two products", "[traps][rounding]") {
  const Array a = Array::random({37});
  const auto body = GENERATE(
      as<Tensor (*)(Tensor, Tensor)>{}, [](Tensor a, Tensor b) { return sqrt(a * a - b * b); },
      [](Tensor a, Tensor b) { return a * a + -(b * b); }, [](Tensor a, Tensor b) { return pow(a, 2) - abs(b * b); },
      [](Tensor a, Tensor b) { return a * a - squeeze(unsqueeze(b * b, 0), 0); });
  CHECK(Everywhere(body).gives(a, a) == all_of(0));
  // Here the second product is made once, by another plan.
  CHECK(Everywhere(body).with({input("a", {37}), constant("b", {37})}).gives(a, a) == all_of(0));
}

TEST_CASE("var overflows only where its result does", "[traps][rounding]") {
  const DType dtype = GENERATE(f32, bf16);
  const Everywhere variance([](Tensor x) { return var(x, {.correction = 0}); });
  const auto alternating = [&](float first, float second) {
    Floats x(1000, first);
    for (std::size_t i = 1; i < x.size(); i += 2) x[i] = second;
    return variance.gives(numbers(x, dtype));
  };
  CHECK(alternating(0x1p63F, -0x1p63F) == Floats{0x1p126F});
  CHECK(alternating(0x1p127F, 0x1p127F) == Floats{0});
  CHECK(alternating(0x1p64F, -0x1p64F) == Floats{HUGE_VALF});
  CHECK(alternating(0x1p-60F, -0x1p-60F) == Floats{0x1p-120F});

  Floats one_large(1024, 0);
  one_large[5] = 0x1p68F;  // Its square does not fit.
  CHECK(std::fabs(variance.gives(numbers(one_large, dtype))[0] / 0x1p126F - 1) < 2e-3);
}

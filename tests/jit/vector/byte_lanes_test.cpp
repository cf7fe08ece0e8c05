// Steps on bytes run four to a lane where they can. The interpreter, which knows nothing of that, is the reference.
#include "dsl/primitives.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

using Pairwise = Tensor (*)(Tensor, Tensor);

constexpr std::array<Pairwise, 12> packable = {
    [](Tensor a, Tensor b) { return a + b; },
    [](Tensor a, Tensor b) { return a - b - 3; },
    [](Tensor a, Tensor b) { return maximum(a + b, b); },
    [](Tensor a, Tensor b) { return minimum(a, b) * 7; },
    [](Tensor a, Tensor b) { return a < b; },
    [](Tensor a, Tensor b) { return (a >= b) ^ (a == 100); },
    [](Tensor a, Tensor b) { return where(a > b, a - b, b - a); },
    [](Tensor a, Tensor b) { return (a & b) | (bitwise_not(a) << 3); },
    [](Tensor a, Tensor b) { return cast(a, u8) >> 2 != cast(b, u8); },
    [](Tensor a, Tensor b) { return clamp(-a, {.min = 3, .max = 100}) + b; },
    [](Tensor a, Tensor b) { return amax(a ^ b, {.dim = -1}); },
    [](Tensor a, Tensor b) { return a - amin(b, {.dim = -1, .keepdim = true}); },
};

/// These need more of a value than its lowest byte.
constexpr std::array<Pairwise, 4> unpackable = {
    [](Tensor a, Tensor b) { return cast(a, i32) + b > 100; },
    [](Tensor a, Tensor b) { return cast((cast(a, i32) + b) >> 1, u8); },
    [](Tensor a, Tensor b) { return cast(a, i8) < cast(b, u8); },
    [](Tensor a, Tensor b) { return a * b; },
};

}  // namespace

TEST_CASE("ops on bytes are right for every pair of values", "[vector][bytes]") {
  const DType dtype = GENERATE(i8, u8);
  const Array all_values = counting({256}, i32).to(dtype);
  const Array a = detail::expanded(all_values, {256, 256}).contiguous();
  const Array per_row = detail::reshaped(all_values, {256, 1});
  const auto check = [&](Pairwise function, bool is_packed) {
    for (const Array& b : {detail::expanded(per_row, {256, 256}).contiguous(), per_row}) {
      Everywhere(function).only_static()(a, b);
      if (b.shape() != a.shape()) continue;
      const std::string plan = jit("bytes", function).explain(a, b);
      INFO(plan);
      CHECK((plan.find("four bytes to a lane") != std::string::npos) == is_packed);
    }
  };
  for (const Pairwise function : packable) check(function, true);
  for (const Pairwise function : unpackable) check(function, false);
}

TEST_CASE("the extreme of a long row of bytes is found wherever it lies", "[vector][bytes]") {
  constexpr std::int64_t columns = 300'000;
  const DType dtype = GENERATE(i8, u8);
  const std::int64_t place = GENERATE_COPY(0, 70'001, 150'002, columns - 1);
  const Array values = Array::random({columns}, i32, {.low = 20, .high = 100});
  values.data<std::int32_t>()[place] = 200;  // The least as an i8, and the most as a u8.
  values.data<std::int32_t>()[columns - 1 - place] = 3;
  Everywhere([](Tensor x) { return std::vector{amax(x), amin(x)}; }).only_static()(values.to(dtype));
}

TEST_CASE("bytes are right at any length, offset and row stride", "[vector][bytes]") {
  const Array memory = Array::random({3, 140}, u8, {.low = 0, .high = 256});
  for (const std::int64_t columns : {31, 32, 33, 67, 128, 139}) {
    for (const std::int64_t offset : {0, 1}) {
      CAPTURE(columns, offset);
      const Array window = detail::narrowed(memory, 1, offset, columns);
      for (const Array& a : {window, window.contiguous()}) {
        const Array b = Array::random(a.shape(), u8, {.seed = 1, .low = 0, .high = 256});
        for (const Pairwise function : {packable[6], packable[10]}) Everywhere{function}(a, b);
        Everywhere([](Tensor x, Tensor y) { y(all) = y + x; })(a, b);
      }
    }
  }
}

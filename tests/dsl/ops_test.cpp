// The corners of the primitive ops, with values worked out from their definitions. These also pin the interpreter,
// which the sweep trusts.
#include <cmath>
#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

namespace {

constexpr float infinity = HUGE_VALF;
/// Stands for NaN in expected values, which `==` could not compare.
constexpr float was_nan = -999;

Tensor marking_nan(const Tensor& x) { return where(isnan(x), was_nan, x); }

}  // namespace

TEST_CASE("integer division, remainders and powers follow Python and wrap", "[dsl][ops]") {
  const Array a = numbers({7, -7, 7, -128}, i8), b = numbers({2, 2, -2, -1}, i8);
  CHECK(Everywhere([](Tensor x, Tensor y) {
          return cat({floor_divide(x, y), remainder(x, y), fmod(x, y), abs(x)});
        }).gives(a, b) == Floats{3, -4, -4, -128, 1, 1, -1, 0, 1, -1, 1, 0, 7, 7, 7, -128});
  CHECK(Everywhere([](Tensor x, Tensor y) {
          return pow(x, y);
        }).gives(numbers({0, 2, 1, -1, 3}, i8), numbers({0, -1, -5, -3, 5}, i8)) == Floats{1, 0, 1, -1, -13});
}

TEST_CASE("float division and remainders follow Python", "[dsl][ops]") {
  const Array a = numbers({7.5, -7.5, 1, 1, -1}), b = numbers({2, 2, 0, 0.1F, infinity});
  CHECK(Everywhere([](Tensor x, Tensor y) { return floor_divide(x, y); }).gives(a, b) ==
        Floats{3, -4, infinity, 9, -1});
  CHECK(Everywhere([](Tensor x, Tensor y) {
          return marking_nan(remainder(x, y))(Slice{0, 3});
        }).gives(a, b) == Floats{1.5, 0.5, was_nan});
}

TEST_CASE("a shift count outside the width shifts every bit out", "[dsl][ops]") {
  Everywhere shifts([](Tensor x, Tensor n) { return cat({shift_left(x, n), shift_right(x, n)}); });
  CHECK(shifts.gives(numbers({-3, -3, -3, 65}, i8), numbers({1, 8, -1, 1}, i8)) ==
        Floats{-6, 0, 0, -126, -2, -1, -1, 32});
  CHECK(shifts.gives(numbers({200, 200}, u8), numbers({1, 200}, u8)) == Floats{144, 0, 100, 0});
}

TEST_CASE("casts round as asked, saturate from floats and wrap among integers", "[dsl][ops]") {
  Everywhere roundings([](Tensor x) {
    return cat({cast(x, u8), cast(x, i8, {.rounding = "nearest_even"}), cast(x, i8, {.rounding = "floor"}),
                cast(x, i8, {.rounding = "ceil"}), cast(x, boolean)});
  });
  CHECK(roundings.gives(numbers({2.5, -1.5, NAN})) == Floats{2, 0, 0, 2, -2, 0, 2, -2, 0, 3, -1, 0, 1, 1, 1});
  CHECK(Everywhere([](Tensor x) {
          return cat({cast(x, u8), cast(x, i8)});
        }).gives(numbers({-1, 384}, i32)) == Floats{255, 128, -1, -128});
  CHECK(Everywhere([](Tensor x) { return bitcast(x, i32); }).gives(numbers({1})) == Floats{0x3f800000});
}

TEST_CASE("NaN passes through extremes, and wins or sorts last", "[dsl][ops]") {
  const Array x = numbers({1, NAN, -0.0F, 0, infinity, NAN});
  CHECK(Everywhere([](Tensor t) {
          const Tensor head = t(Slice{0, 2});
          return marking_nan(
              cat({maximum(head, 5), minimum(0, head), relu(head), sign(head), amin(t, {.keepdim = true})}));
        }).gives(x) == Floats{5, was_nan, 0, was_nan, 1, was_nan, 1, was_nan, was_nan});
  CHECK(Everywhere([](Tensor t) {
          return cat({argmax(t, {.keepdim = true}), argmin(t, {.keepdim = true})});
        }).gives(x) == Floats{1, 1});
  CHECK(Everywhere([](Tensor t) {
          return cat({sort(t).indices, topk(t, 6).indices});
        }).gives(x) == Floats{2, 3, 0, 4, 1, 5, 1, 5, 4, 0, 2, 3});
  CHECK(Everywhere([](Tensor t) { return clamp(t, {.min = 3, .max = 2}); }).gives(numbers({0, 9})) == Floats{2, 2});
}

TEST_CASE("reductions of no elements, and rows with infinities", "[dsl][ops]") {
  Everywhere folds([](Tensor x) {
    const ReduceOptions keep{.keepdim = true};
    return marking_nan(cat({sum(x, keep), prod(x, keep), mean(x, keep), var(x, {.keepdim = true})}));
  });
  CHECK(folds.gives(numbers({})) == Floats{0, 1, was_nan, was_nan});
  CHECK(folds.gives(numbers({1, 3})) == Floats{4, 3, 2, 2});
  Everywhere weights([](Tensor x) { return marking_nan(cat({softmax(x), log_softmax(x)})); });
  CHECK(weights.gives(numbers({-infinity, 7})) == Floats{0, 1, -infinity, 0});
  CHECK(weights.gives(numbers({infinity, 7})) == Floats(4, was_nan));
  CHECK(weights.gives(numbers({-infinity, -infinity})) == Floats(4, was_nan));
}

TEST_CASE("shape ops go by row-major order", "[dsl][ops]") {
  const auto results = Everywhere([](Tensor x) {
    return std::vector{repeat(x, {1, 2}), pad(x, {1, 0, 0, 1}, {.value = 9}), triu(x, {.diagonal = 1}),
                       slice(reshape(x, {-1}), {.start = -3, .stop = 99, .step = 2}), cumsum(x, {.dim = 0})};
  })(counting({2, 2}));
  CHECK(values(results[0]) == Floats{0, 1, 0, 1, 2, 3, 2, 3});
  CHECK(values(results[1]) == Floats{9, 0, 1, 9, 2, 3, 9, 9, 9});
  CHECK(values(results[2]) == Floats{0, 1, 0, 0});
  CHECK(values(results[3]) == Floats{1, 3});
  CHECK(values(results[4]) == Floats{0, 1, 2, 4});
}

TEST_CASE("of duplicate indices the last wins, or all add", "[dsl][ops]") {
  CHECK(Everywhere([](Tensor x, Tensor index) {
          const Tensor src = x + 10;
          return cat({scatter(x, 0, index, src), index_copy(x, 0, index, src), index_add(x, 0, index, src),
                      gather(src, 0, index)});
        }).gives(counting({3}), numbers({2, 0, 2}, i32)) == Floats{11, 1, 12, 11, 1, 12, 11, 1, 24, 12, 10, 12});
}

TEST_CASE("matmul takes vectors, batches, a scale and a bias", "[dsl][ops]") {
  const auto results = Everywhere([](Tensor batch, Tensor v) {
    return std::vector{matmul(batch, v), matmul(v, batch), matmul(v, v),
                       matmul(batch(0), batch(1), {.bias = cast(v, i32), .transpose_a = true, .alpha = -2})};
  })(counting({2, 2, 2}, u8), numbers({1, -2}, i8));
  CHECK(values(results[0]) == Floats{-2, -4, -6, -8});
  CHECK(values(results[1]) == Floats{-4, -5, -8, -9});
  CHECK(values(results[2]) == Floats{5});
  CHECK(values(results[3]) == Floats{-23, -30, -43, -54});
}

// Int, the operators, hints and scopes.
#include <limits>
#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

static_assert(!std::is_constructible_v<Int, double> && !std::is_constructible_v<bool, Bool>);
static_assert(std::is_convertible_v<std::size_t, Int> && std::is_convertible_v<short, Int>);
static_assert(std::is_same_v<decltype(Int() + 1), Int> && std::is_same_v<decltype(1 < Int()), Bool>);
static_assert(std::is_same_v<decltype(Int() * Tensor()), Tensor>);
static_assert(std::is_same_v<decltype(1 == Tensor()), Tensor>);
static_assert(std::is_base_of_v<std::runtime_error, Error>);

namespace {

constexpr std::int64_t greatest_int = std::numeric_limits<std::int64_t>::max();

Tensor listed(const Shape& integers) {
  const Tensor list = empty({integers.size()}, i64);
  for (std::size_t i = 0; i < integers.size(); ++i) list(i) = integers[i];
  return list;
}

Tensor truths(const std::vector<Bool>& conditions) {
  Shape integers(conditions.size());
  for (std::size_t i = 0; i < conditions.size(); ++i) cond(conditions[i], [&] { integers[i] = 1; });
  return listed(integers);
}

Tensor int_arithmetic(Int a, Int b) {
  return listed({a + b, a - b, a * b, a / b, a % b, -a, min(a, b), max(a, b), ceil_div(a, b)});
}

}  // namespace

TEST_CASE("Int division rounds down, for constants and at run time", "[dsl][int]") {
  const auto [a, b, expected] = GENERATE(table<int, int, Floats>({{-7, 2, {-5, -9, -14, -4, 1, 7, -7, 2, -3}},
                                                                  {7, -2, {5, 9, -14, -4, -1, -7, -2, 7, -3}},
                                                                  {-36, 5, {-31, -41, -180, -8, 4, 36, -36, 5, -7}},
                                                                  {6, 3, {9, 3, 18, 2, 0, -6, 3, 6, 2}}}));
  const int left = a, right = b;
  CHECK(Everywhere([](Int x, Int y) { return int_arithmetic(x, y); }).gives(left, right) == expected);
  CHECK(Everywhere([=](Int x) { return int_arithmetic(x, right); }).gives(left) == expected);
  CHECK(Everywhere([=](Int y) { return int_arithmetic(left, y); }).gives(right) == expected);
  CHECK(Everywhere([=] { return int_arithmetic(left, right); }).gives() == expected);
}

TEST_CASE("an Int has compound assignments, comparisons and 64 bits", "[dsl][int]") {
  const Array result = Everywhere([](Int n) {
    n += 3;
    n *= std::int64_t{1} << 40;
    n -= 1;
    n /= 2;
    return listed({n});
  })(1)[0];
  CHECK(elements_of<std::int64_t>(result) == Extents{(std::int64_t{1} << 41) - 1});
  Everywhere compare([](Int a, Int b) { return truths({a == b, a != b, (a < b), a <= b, (a > b), a >= b}); });
  CHECK(compare.gives(1, 2) == Floats{0, 1, 1, 1, 0, 0});
  CHECK(compare.gives(2, 2) == Floats{1, 0, 0, 1, 0, 1});
  CHECK(compare.gives(greatest_int, -greatest_int - 1) == Floats{0, 1, 0, 0, 1, 1});
}

TEST_CASE("division by zero and overflow of an Int are errors", "[dsl][int]") {
  Everywhere([](Int a, Int b) { return listed({bad(a) / b}); }).refuses("division of 7 by zero", 7, 0);
  Everywhere([](Int a, Int b) { return listed({bad(a) % b}); }).refuses("division of 7 by zero", 7, 0);
  Everywhere([](Int a) { return listed({ceil_div(bad(a), 0)}); }).refuses("division of 7 by zero", 7);
  Everywhere([] { return listed({bad(Int(greatest_int)) + 1}); }).refuses("overflow");
  Everywhere([](Int a, Int b) { return full({}, bad(a) + b); }).refuses("overflow", greatest_int, 1);
  Everywhere([](Int a, Int b) { return full({}, bad(a) * b); }).refuses("overflow", greatest_int, 2);
  Everywhere([](Int a, Int b) { return full({}, bad(a) / b); }).refuses("overflow", -greatest_int - 1, -1);
}

TEST_CASE("value needs a constant that is not carried", "[dsl][int]") {
  Everywhere extent([](Tensor x) { return full({}, (bad(x).shape(0) * 2).value()); });
  CHECK(extent.only_static().gives(counting({3})) == Floats{6});
  extent.with({input("x", {"rows"})}).refuses("2 * rows is known only at run time", counting({3}));
  Everywhere([] {
    Int n = 1;
    for (Int i : loop(3)) n = i + bad(n).value();
  }).refuses("needs a constant");
}

TEST_CASE("require stops a kernel with the user's message", "[dsl][int]") {
  Everywhere limited([](Int n) { require(bad(n) <= 4, "{} is above {}", n, 4); });
  limited(4);
  limited.refuses("5 is above 4", 5);
}

TEST_CASE("operators take tensors, numbers and Ints on either side", "[dsl][operators]") {
  Everywhere arithmetic([](Tensor x, Int n) { return cat({x + n, n - x, 2 * x, x / 2.0, -x, 12 / x}); });
  CHECK(arithmetic.gives(numbers({3}, i32), 1) == Floats{4, -2, 6, 1.5, -3, 4});
  Everywhere comparisons([](Tensor x, Int n) {
    return cat({x == n, n == x, x != 3, (x < 4), 4 <= x, (x > x), x >= 2.5});
  });
  CHECK(comparisons.gives(numbers({3}), 3) == Floats{1, 1, 0, 1, 0, 0, 1});
  Everywhere bits([](Tensor x, Int n) { return cat({x & n, 1 | x, x ^ x}); });
  CHECK(bits.gives(numbers({6}, u8), 3) == Floats{2, 7, 0});
  Everywhere([](Tensor x, Int n) {
    return bad(x) + n;
  }).refuses("the scalar 300 does not fit i8", numbers({1}, i8), 300);
}

TEST_CASE("operands promote by category and group", "[dsl][operators]") {
  Everywhere([](Tensor half, Tensor brain, Tensor byte, Tensor unsigned_byte, Tensor wide, Tensor one) {
    CHECK((half * one).dtype() == f16);
    CHECK((byte + 1).dtype() == i8);
    CHECK((wide + half).dtype() == f16);
    CHECK((byte * 0.5).dtype() == f32);
    CHECK((byte + unsigned_byte).dtype() == i32);
    CHECK((half + brain).dtype() == f32);
    CHECK((byte + sum(wide)).dtype() == i8);
    CHECK(((byte > 0) + 1).dtype() == i64);
    CHECK((byte / byte).dtype() == f32);
    CHECK(sum(half).rank() == 0);
  })(counting({4}, f16), counting({4}, bf16), counting({4}, i8), counting({4}, u8), counting({4}, i64), 1.0);
}

TEST_CASE("scalars, extents, pads, diagonals and bounds may be run-time Ints", "[dsl][operators]") {
  const auto results = Everywhere([](Tensor x, Int n) {
    const auto [largest, places] = topk(x(0), n);
    return std::vector{pad(x(0), {n, 0}, {.value = n}),
                       tril(x, {.diagonal = n - 1}),
                       arange(n * 3, {.start = n, .step = n}),
                       narrow(x, 1, n - 1, n),
                       split(x, {n, 3 - n}, {.dim = 1})[1],
                       clamp(x(0), {.max = n - 1}),
                       largest * 10 + places};
  })(counting({2, 3}), 2);
  CHECK(values(results[0]) == Floats{2, 2, 0, 1, 2});
  CHECK(values(results[1]) == Floats{0, 1, 0, 3, 4, 5});
  CHECK(values(results[2]) == Floats{2, 4});
  CHECK(values(results[3]) == Floats{1, 2, 4, 5});
  CHECK(values(results[4]) == Floats{2, 5});
  CHECK(values(results[5]) == Floats{0, 1, 1});
  CHECK(values(results[6]) == Floats{22, 11});
}

TEST_CASE("errors in the data name the op and its line", "[dsl][errors]") {
  const Array x = counting({3}, i32);
  Everywhere([](Tensor t) { return floor_divide(bad(t), t); }).refuses("floor_divide: integer division by zero", x);
  Everywhere([](Tensor t) { return gather(bad(t), 0, t + 1); }).refuses("gather: index 3 is out of range", x);
  Everywhere([](Tensor t) {
    return index_select(bad(t), 0, t - 1);
  }).refuses("index_select: index -1 is out of range", x);
  Everywhere([](Tensor t) { return index_add(bad(t), 0, t + 1, t); }).refuses("index_add: index 3 is out of range", x);
  Everywhere([](Tensor t) { return one_hot(bad(t), 2); }).refuses("one_hot: index 2 is out of range", x);
  Everywhere([](Tensor t) { return amax(bad(t)); }).refuses("no elements", counting({0}));
  Everywhere([](Tensor a) { return matmul(bad(a), a); }).refuses("has 3 columns but", counting({2, 3}));
}

TEST_CASE("hints and scopes change no result", "[dsl][hints]") {
  const int tile = GENERATE(1, 3, 1 << 30);
  const Floats product = Everywhere([=](Tensor x) {
                           const SuperKernel scope("both");
                           const Label label("square");
                           set_cube_tile_shapes({tile, tile}, {1, tile}, {tile, tile});
                           set_vec_tile_shapes({tile, tile, tile});
                           return sum(matmul(x, x, {.transpose_b = true}) + 1, {.dim = -1});
                         }).gives(counting({4, 2}));
  CHECK(product == Floats{20, 76, 132, 188});
}

TEST_CASE("hints are positive constants", "[dsl][hints]") {
  Everywhere([](Int n) { set_vec_tile_shapes({bad(n)}); }).refuses("must be a constant", 4);
  Everywhere([] { set_vec_tile_shapes({4, bad(0)}); }).refuses("0 is not positive");
  Everywhere([] {
    set_cube_tile_shapes({16, 16}, {32, bad(16)}, {16, 16});
  }).refuses("inner 32 exceeds outer 16 for k");
}

#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

namespace {

namespace tl = tilery;
using tl::Array, tl::Slice, tl::Tensor;

template <class Function>
std::string plan_of(const Function& function, const std::vector<Array>& arguments) {
  return tl::jit("k", function).explain(arguments);
}

}  // namespace

TEST_CASE("a routine writes straight into the box that its result is stored to") {
  const auto sums = [](Tensor x) {
    const Tensor y = tl::empty(x.valid_shape(), tl::f32);
    for (Slice rows : tl::tiles(x.shape(0), 2)) y(rows) = tl::cumsum(x(rows), {.dim = 1});
    return y;
  };
  CHECK(Everywhere(sums).gives(counting({3, 2})) == Floats{0, 1, 2, 5, 4, 9});
  CHECK_THAT(plan_of(sums, {counting({3, 2})}), mentions("cumsum") && !mentions("copy"));
}

TEST_CASE("a carried tensor is updated where it is stored afterwards") {
  const auto powers = [](Tensor x) {
    const Tensor y = tl::empty(x.valid_shape(), tl::f32);
    for (Slice part : tl::tiles(x.shape(0), 2)) {
      Tensor power = x(part) + 1;
      for (tl::Int i : tl::loop(3)) power = power * 2 + i;
      y(part) = power;
    }
    return y;
  };
  CHECK(Everywhere(powers).gives(counting({3})) == Floats{12, 20, 28});
  CHECK_THAT(plan_of(powers, {counting({3})}), !mentions("copy"));
}

TEST_CASE("heads are merged without a copy") {
  const auto merged = [](Tensor x) { return tl::reshape(tl::transpose(x + 1, 0, 1), {x.shape(1), -1}); };
  const auto used = [&](Tensor x) { return merged(x) * 2; };
  const Array x = counting({2, 2, 2});
  CHECK(Everywhere(merged).gives(x) == Floats{1, 2, 5, 6, 3, 4, 7, 8});
  CHECK(Everywhere(used).gives(x) == Floats{2, 4, 10, 12, 6, 8, 14, 16});
  CHECK_THAT(plan_of(merged, {x}), !mentions("copy"));
  CHECK_THAT(plan_of(used, {x}), !mentions("copy"));
}

TEST_CASE("a value is not built in memory whose old contents are still needed") {
  const Array x = counting({4}), reversed = numbers({3, 2, 1, 0}, tl::i64);
  const auto reads_its_target = [](Tensor x, Tensor order) {
    const Tensor y = tl::empty(x.valid_shape(), tl::f32);
    y(tl::all) = x;
    y(tl::all) = tl::index_select(y, 0, order);
    return y;
  };
  CHECK(Everywhere(reads_its_target).gives(x, reversed) == Floats{3, 2, 1, 0});

  const auto reads_in_between = [](Tensor x, Tensor order) {
    const Tensor y = tl::empty(x.valid_shape(), tl::f32);
    y(tl::all) = x;
    const Tensor next = tl::index_select(x, 0, order), old = y * 10;
    y(tl::all) = next;
    return old + y;
  };
  CHECK(Everywhere(reads_in_between).gives(x, reversed) == Floats{3, 12, 21, 30});

  const auto stores_again = [](Tensor x, Tensor order) {
    const Tensor y = tl::empty(x.valid_shape(), tl::f32), first = tl::index_select(x, 0, order);
    y(tl::all) = first;
    y(tl::all) = 10;
    return y + first;
  };
  CHECK(Everywhere(stores_again).gives(x, reversed) == Floats{13, 12, 11, 10});
}

TEST_CASE("a branch that static extents rule out gets no code") {
  const auto by_length = [](Tensor x) {
    Tensor y = x;
    tl::cond(
        x.shape(0) > 2, [&] { y = -x; }, [&] { y = x * x; });
    return y + x;
  };
  CHECK(Everywhere(by_length).gives(numbers({2, 3})) == Floats{6, 12});
  CHECK(Everywhere(by_length).gives(numbers({2, 3, 4})) == Floats{0, 0, 0});
  const tl::Kernel kernel = tl::jit("k", by_length, {tl::input("x", {3})});
  CHECK_THAT(kernel.explain(counting({3})), mentions("neg") && !mentions("mul"));
}

// Slices with a step, and index_select with an index of any rank.
#include <tilery/tilery.hpp>

#include "runtime/kernel/case_kernel.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

TEST_CASE("a slice with a step takes each nth element, and is clipped", "[dsl][steps]") {
  Everywhere thirds([](Tensor x, Int lo, Int hi) { return x(Slice{lo, hi}.every(3)); });
  CHECK(thirds.gives(counting({9}), 1, 8) == Floats{1, 4, 7});
  CHECK(thirds.gives(counting({9}), 1, 7) == Floats{1, 4});
  CHECK(thirds.gives(counting({9}), 2, INT64_MAX) == Floats{2, 5, 8});
  CHECK(thirds.gives(counting({9}), 20, 30).empty());
  CHECK(Everywhere([](Tensor x) {
          return x(Slice{1, 3}.every(std::int64_t{1} << 40));
        }).gives(counting({3, 2})) == Floats{2, 3});
}

TEST_CASE("views of a slice with a step count in its elements", "[dsl][steps]") {
  CHECK(Everywhere([](Tensor x) {
          const Tensor odd = x(all, Slice{.start = 1, .stop = 12, .step = 2});
          return cat({odd(1, Slice{1, 6}.every(2)), view(odd(0), {2}, {4}), unsqueeze(odd(1, 2), 0)});
        }).gives(counting({2, 12})) == Floats{15, 19, 23, 9, 11, 17});
}

TEST_CASE("a store with a step leaves the elements between", "[dsl][steps]") {
  const Array x = counting({7});
  Everywhere([](Tensor t) { t(Slice{2, 7}.every(2)) = t(Slice{0, 5}.every(2)) * 10; })(x);
  CHECK(values(x) == Floats{0, 1, 0, 3, 20, 5, 40});
  // The store reaches beyond as many elements as it has.
  CHECK(Everywhere([](Tensor t) {
          const Tensor old = clone(t(6));
          t(Slice{0, 7}.every(6)) = -1;
          return old + t(6) * 100;
        }).gives(counting({7})) == Floats{-94});
}

TEST_CASE("a step must be positive", "[dsl][steps]") {
  Everywhere([](Tensor x) { return bad(x)(Slice{0, 2, -1, 0}); }).refuses("step of a slice is 0", counting({2}));
  Everywhere([](Tensor x) { return bad(x)(Slice{0, 2}.every(-1)); }).refuses("step of a slice is -1", counting({2}));
  Everywhere([](Tensor x) { return bad(x)(Slice{0, 2}.every(INT64_MAX)); }).refuses("beyond the limit", counting({2}));
}

TEST_CASE("a loop with steps is parallel only if its iterations share no element", "[dsl][steps]") {
  const auto explained = [](std::int64_t trips, std::int64_t pitch, std::int64_t reach) {
    const Kernel kernel = jit("k", [=](Tensor t) {
      for (Int i : loop(trips)) t(Slice{i * pitch, i * pitch + reach}.every(3)) += 1;
    });
    return kernel.explain(counting({64}));
  };
  const auto is_serial = mentions("two iterations may touch");
  CHECK_THAT(explained(3, 1, 64), !is_serial);
  CHECK_THAT(explained(4, 1, 64), is_serial);
  CHECK_THAT(explained(4, 4, 4), !is_serial);
  CHECK_THAT(explained(4, 3, 4), is_serial);
}

TEST_CASE("checked mode follows the elements of a step", "[dsl][steps][checked]") {
  const ScopedOption mode("run_mode", "checked");
  const auto interleaving = [](std::int64_t trips) {
    return Everywhere([=] {
      const Tensor t = empty({2, 6}, f32);
      for (Int i : loop(trips, {.parallel = true})) (trips > 3 ? bad(t) : t)(all, Slice{i, 6}.every(3)) = i;
      return (trips < 3 ? bad(t) : t)(1) + 0;
    });
  };
  CHECK(interleaving(3).gives() == Floats{0, 1, 2, 0, 1, 2});
  interleaving(2).refuses("never written: element [1, 2]");
  interleaving(4).refuses("race on element [0, 3]");
}

TEST_CASE("a program file keeps steps, and they must fit", "[dsl][steps][cases]") {
  const TempFolder folder;
  jit("k", [](Tensor x) {
    const Tensor y = empty({4}, f32);
    y(Slice{0, 4}.every(2)) = x(Slice{1, 6}.every(4));
    y(Slice{1, 4}.every(2)) = 9;
    return y;
  }).save(folder.path("case"), counting({6}));
  const auto run = [&](const std::string& steps) {
    std::string program = folder.read("case/program.json");
    const std::string saved = R"("steps": [4])";
    folder.write("case/other.json", program.replace(program.find(saved), saved.size(), R"("steps": )" + steps));
    const detail::Case loaded = detail::load_case(folder.path("case/other.json"));
    return values(kernel_of(loaded)(loaded.arguments).at(0));
  };
  CHECK(run("[4]") == Floats{1, 9, 5, 9});
  CHECK_THROWS_WITH(run("[5]"), mentions("do not fit extent 6"));
  CHECK_THROWS_WITH(run("[0]"), mentions("steps is [0]"));
  CHECK_THROWS_WITH(run("[1, 1]"), mentions("for each of 1 dims"));
}

TEST_CASE("the dims of the index of index_select replace the selected dim", "[dsl][indexing]") {
  const Array x = counting({2, 3, 2});
  const Array picked = Everywhere([](Tensor t, Tensor index) {
    return index_select(t, 1, transpose(reshape(index, {2, 2}), 0, 1));
  })(x, numbers({2, 0, 1, 1}, i32))[0];
  CHECK(picked.shape() == Extents{2, 2, 2, 2});
  CHECK(values(picked) == Floats{4, 5, 2, 3, 0, 1, 2, 3, 10, 11, 8, 9, 6, 7, 8, 9});
  Everywhere one([](Tensor t, Tensor index) { return index_select(bad(t), -1, index(0)); });
  CHECK(one(x, numbers({1}, i64))[0].shape() == Extents{2, 3});
  CHECK(one.gives(x, numbers({1}, i64)) == Floats{1, 3, 5, 7, 9, 11});
  one.refuses("index_select: index 2 is out of range", x, numbers({2}, i64));
}

// Loops, carried variables and branches.
#include <limits>
#include <tilery/tilery.hpp>
#include <utility>

#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

TEST_CASE("a loop counts from start to stop, perhaps not at all", "[dsl][loop]") {
  Everywhere digits([](Int start, Int stop, Int step) {
    Int number = 0;
    for (Int i : loop(start, bad(stop), step)) number = number * 10 + i + 3;
    return full({}, number);
  });
  CHECK(digits.gives(0, 3, 1) == Floats{345});
  CHECK(digits.gives(-2, 5, 3) == Floats{147});
  CHECK(digits.gives(2, 2, 1) == Floats{0});
  CHECK(digits.gives(5, -5, 2) == Floats{0});
  CHECK(digits.gives(1, 3, std::numeric_limits<std::int64_t>::max()) == Floats{4});
  digits.refuses("is 0, but must be positive", 0, 3, 0);
  digits.refuses("is -1, but must be positive", 3, 0, -1);
}

TEST_CASE("a loop reads its bounds once, and a rebound index lasts for one iteration", "[dsl][loop]") {
  CHECK(Everywhere([](Tensor table) {
          Int stop = table(0).item(), total = 0;
          for (Int i : loop(stop)) {
            table(0) = 100;
            stop += 1;
            i += 10;
            total += i;
          }
          return full({}, total * 10 + stop);
        }).gives(numbers({3}, i32)) == Floats{336});
}

TEST_CASE("tiles cover a range, with the last one clipped", "[dsl][loop]") {
  Everywhere stops([](Int n, Int size) {
    Int number = 0;
    for (Slice tile : tiles(n, size)) number = number * 100 + tile.start * 10 + tile.stop;
    return full({}, number);
  });
  CHECK(stops.gives(7, 3) == Floats{33667});
  CHECK(stops.gives(6, 3) == Floats{336});
  CHECK(stops.gives(2, std::numeric_limits<std::int64_t>::max()) == Floats{2});
  CHECK(stops.gives(0, 3) == Floats{0});
}

TEST_CASE("iterations that depend on each other run in order", "[dsl][loop]") {
  const Array x = Array::zeros({50, 300}), slots = numbers({1, 0, 1, 1}, i32), last = Array::zeros({2});
  Everywhere([](Tensor t, Tensor slot, Tensor out) {
    for (Int i : loop(1, t.shape(0))) t(i) = t(i - 1) + 1;
    for (Int i : loop(slot.shape(0))) out(slot(i).item()) = i;
  })(x, slots, last);
  CHECK(values(x).back() == 49);
  CHECK(values(last) == Floats{1, 3});
}

TEST_CASE("loop options change no result", "[dsl][loop]") {
  const LoopOptions options = GENERATE(LoopOptions{.name = "rows", .unroll = {4, 2}}, LoopOptions{.parallel = true});
  const Array out = Array::zeros({7});
  Everywhere([&](Tensor slot, Tensor t) {
    for (Int i : loop(slot.shape(0), options)) t(slot(i).item()) = i;
  })(numbers({6, 5, 4, 3, 2, 1, 0}, i64), out);
  CHECK(values(out) == Floats{6, 5, 4, 3, 2, 1, 0});
}

TEST_CASE("bad loop options are refused", "[dsl][loop]") {
  Everywhere([](Int n) {
    Int total = 0;
    for (Int i : loop(bad(n), {.parallel = true})) total += i;
  }).refuses("a parallel loop cannot carry", 3);
  Everywhere([](Tensor x) {
    for (Int i : loop(bad(2), {.unroll = {2, 0}})) x(i) = 0;
  }).refuses("unroll holds 0", counting({2}));
}

TEST_CASE("variables are carried from inside structs and vectors, and through nested loops", "[dsl][carry]") {
  Everywhere sums([](Tensor x) {
    struct {
      Tensor sum;
      Int count;
    } state{full({}, 0), 0};
    std::vector<Tensor> columns(2, full({}, 0));
    for (Int i : loop(x.shape(0))) {
      for (Int j : loop(2)) {
        state.sum += x(i, j);
        state.count += 1;
      }
      for (int j = 0; j < 2; ++j) columns[j] = columns[j] + x(i, j);
    }
    return state.sum * 10000 + columns[0] * 1000 + columns[1] * 100 + state.count;
  });
  CHECK(sums.gives(counting({3, 2})) == Floats{156906});
  CHECK(sums.gives(counting({0, 2})) == Floats{0});
}

TEST_CASE("carried variables change all at once", "[dsl][carry]") {
  Everywhere rotate([](Tensor x, Int n) {
    Tensor a = x + 1, b = x + 2, c = x + 3;
    Int p = 1, q = 2;
    for ([[maybe_unused]] Int i : loop(n)) {
      std::swap(a, b);
      std::swap(b, c);
      std::swap(p, q);
    }
    return a * 1000 + b * 100 + c * 10 + p;
  });
  CHECK(rotate.gives(numbers({0}), 1) == Floats{2312});
  CHECK(rotate.gives(numbers({0}), 2) == Floats{3121});
  CHECK(Everywhere([](Int n) {
          Tensor a = full({2}, 0), b = full({2}, 1);
          for ([[maybe_unused]] Int i : loop(n)) a = std::exchange(b, a + b);
          return a;
        }).gives(10) == Floats{55, 55});
}

TEST_CASE("nothing is folded or refused on the first value of a carried variable", "[dsl][carry]") {
  const Array out = Array::zeros({4});
  Everywhere([](Tensor x, Tensor t) {
    Int at = 0, lag = -1, rows = 0;
    for (Int i : loop(4)) {
      cond(i > 0, [&] { t(at) = x(lag) + 12 / at + sum(reshape(x(Slice{0, rows}), {rows, -1})); });
      lag = at;
      at += 1;
      rows += 1;
    }
  })(counting({4}), out);
  CHECK(values(out) == Floats{0, 12, 8, 9});
}

TEST_CASE("a carried tensor keeps its dtype, rank and extents", "[dsl][carry]") {
  const auto carrying = [](Tensor (*next)(Tensor, Tensor)) {
    return Everywhere([next](Tensor x) {
      Tensor carried = full({4}, 0);
      for (Slice rows : tiles(x.shape(0), 4)) carried = next(carried, x(rows));
      return carried;
    });
  };
  carrying([](Tensor sum, Tensor) { return cast(bad(sum), f16); }).refuses("f32[4] becomes f16[4]", counting({8}));
  carrying([](Tensor sum, Tensor) {
    return unsqueeze(bad(sum), 0);
  }).refuses("f32[4] becomes f32[1, 4]", counting({8}));
  carrying([](Tensor, Tensor tile) { return bad(tile) + 1; }).refuses("extent 4 becomes 2", counting({6}));
  CHECK(carrying([](Tensor, Tensor tile) { return tile + 1; }).gives(counting({8})) == Floats{5, 6, 7, 8});
}

TEST_CASE("a carried window is read as the loop starts and as each iteration ends", "[dsl][carry]") {
  const Array out = Array::zeros({2});
  Everywhere([](Tensor x, Tensor t) {
    Tensor held = x(0);
    for (Int i : loop(2)) {
      x(0) = -1;
      t(i) = held;
      held = x(1);
      x(1) += 10;
    }
  })(numbers({5, 6}), out);
  CHECK(values(out) == Floats{5, 16});
  Everywhere([](Tensor x) {
    Tensor row = x(0);
    for (Int i : loop(2)) {
      row(all) = bad(1);
      row = x(i);
    }
  }).refuses("a carried Tensor", counting({2, 2}));
}

TEST_CASE("cond runs one branch, which may store and rebind", "[dsl][cond]") {
  Everywhere choose([](Tensor x, Int n) {
    Tensor y;
    Int k = 1;
    cond(
        n > 0 && !(n == 5), [&] { y = x + 1; },
        [&] {
          y = x;
          k = 10;
          cond(n == 5 || n < -5, [&] { x(0) = 7; });
        });
    x(1) = 9;
    return y * k;
  });
  CHECK(choose.gives(numbers({1, 2}), 1) == Floats{2, 3});
  CHECK(choose.gives(numbers({1, 2}), 0) == Floats{10, 20});
  CHECK(choose.gives(numbers({1, 2}), 5) == Floats{70, 20});
}

TEST_CASE("the branches of a cond may give different extents, but not dtypes or ranks", "[dsl][cond]") {
  Everywhere total([](Tensor x, Int n) {
    Tensor part = x(Slice{0, 2}) + 0;
    cond(n > 0, [&] { part = x(Slice{0, n}); });
    return sum(part) * 10 + part.valid_shape(0);
  });
  CHECK(total.gives(counting({5}), 0) == Floats{12});
  CHECK(total.gives(counting({5}), 4) == Floats{64});
  Everywhere([](Tensor x, Int n) {
    Tensor y = x + 1;
    cond(bad(n) > 0, [&] { y = cast(y, i32); });
  }).refuses("one dtype and rank", counting({2}), 0);
}

TEST_CASE("a tensor is unset unless every path has set it", "[dsl][cond]") {
  Everywhere([](Tensor x, Int n) {
    Tensor y;
    cond(n > 0, [&] { y = x + 1; });
    return bad(y) + 1;
  }).refuses("read while unset", counting({2}), 1);
  Everywhere([](Tensor x, Int n) {
    Tensor y;
    for (Int i : loop(n)) y = x + i;
    return bad(y) + 1;
  }).refuses("read while unset", counting({2}), 1);
}

TEST_CASE("what does not run raises nothing", "[dsl][cond]") {
  Everywhere guarded([](Tensor x, Tensor index, Int n) {
    for (Int i : loop(n)) x(i) = x(99) + 1 / n + index_select(x, 0, index)(0);
    cond(n > 0, [&] { x(-1) = floor_divide(index, n)(0); });
    cond(false, [&] { x(all) = x(Slice{0, 2}); });
    return x;
  });
  CHECK(guarded.gives(counting({3}), numbers({50}, i32), 0) == Floats{0, 1, 2});
}

TEST_CASE("a body cannot be left early", "[dsl][loop]") {
  Everywhere([](Tensor x) {
    for (Int i : loop(bad(3))) {
      x(i) = 1;
      if (x.rank() == 1) break;
    }
  }).refuses("left early", counting({3}));
  Everywhere([](Tensor x) {
    for (Int i : loop(bad(3))) {
      if (x.rank() == 1) return x(i);
    }
    return x;
  }).refuses("left early", counting({3}));
}

TEST_CASE("a variable cannot be born on one side of a body and die on the other", "[dsl][loop]") {
  Everywhere([](Tensor x) {
    std::vector<Tensor> rows;
    for (Int i : loop(bad(3))) rows.push_back(x(i));
  }).refuses("outlives it", counting({3}));
  Everywhere([](Tensor x, Int n) {
    std::vector<Tensor> rows = {x, x};
    cond(bad(n) > 0, [&] { rows.pop_back(); });
  }).refuses("is destroyed in it", counting({3}), 1);
}

TEST_CASE("a traced value is of no use outside its trace", "[dsl][trace]") {
  Tensor kept;
  Int count;
  jit("first", [&](Tensor x, Int n) { std::tie(kept, count) = std::pair(x + 1, n); })(counting({2}), 1);
  CHECK_THROWS_WITH(kept + 1, mentions("outside its trace") && mentions("control_test.cpp:"));
  CHECK_THROWS_WITH(count + 1, mentions("outside its trace"));
  Everywhere([&](Tensor x) { return x + bad(kept); }).refuses("outside its trace", counting({2}));
  Everywhere([&](Tensor x) { return x(bad(count)); }).refuses("outside its trace", counting({2}));
}

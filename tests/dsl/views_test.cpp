// Extents, views, stores and reshapes.
#include <limits>
#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

TEST_CASE("shape is the bound of a tile and valid_shape its extent", "[dsl][extents]") {
  const Array seen = Array::zeros({3, 2}, i64);
  Everywhere([](Tensor x, Tensor out) {
    for (Slice rows : tiles(x.shape(0), 4)) {
      out(rows.start / 4, 0) = x(rows).shape(0);
      out(rows.start / 4, 1) = x(rows).valid_shape(-2);
    }
  })(counting({9, 2}), seen);
  CHECK(values(seen) == Floats{4, 4, 4, 4, 4, 1});
}

TEST_CASE("a bound is known for constants, differences, minima, tiles and valid shapes", "[dsl][extents]") {
  Extents bounds;
  Everywhere([&](Tensor x, Int n) {
    const Tensor tile = x(Slice{n, n + 5});
    bounds = {x(Slice{0, 3}).shape(0).value(), tile.shape(0).value(), full({min(7, n)}, 0).shape(0).value(),
              full({tile.valid_shape(0)}, 0).shape(0).value(), exp(tile).shape(0).value()};
    for (Slice rows : tiles(n, 6)) CHECK(x(rows).shape(0).value() == 6);
  })(counting({20}), 2);
  CHECK(bounds == Extents{3, 5, 7, 5, 5});
}

TEST_CASE("without a bound, shape is the extent", "[dsl][extents]") {
  Everywhere extent([](Tensor x, Int n) { return full({}, x(Slice{0, n}).shape(0)); });
  CHECK(extent.gives(counting({5}), 3) == Floats{3});
  CHECK(extent.gives(counting({5}), 9) == Floats{5});
  Everywhere([](Tensor x) {
    return full({}, bad(x).shape(2));
  }).refuses("dim 2 is out of range for rank 2", counting({2, 2}));
}

TEST_CASE("only a missing dim or a bound of 1 broadcasts", "[dsl][extents]") {
  CHECK(Everywhere([](Tensor x) {
          return x + x(0) + x(all, Slice{1, 2});
        }).gives(counting({2, 2})) == Floats{1, 3, 5, 7});
  Everywhere([](Tensor x, Tensor y) {
    for (Slice rows : tiles(x.shape(0), 4)) y(all) = y + bad(x(rows));
  }).refuses("extents 4 and 1 differ", counting({5}), counting({4}));
  Everywhere([](Tensor x, Tensor y) {
    for (Slice rows : tiles(x.shape(0), 4)) y(all) = bad(x(rows));
  }).refuses("extents 1 and 4 differ", counting({5}), counting({4}));
  Everywhere([](Tensor a, Tensor b) { return bad(a) * b; })
      .with({input("a", {Dynamic}), input("b", {Dynamic})})
      .refuses("extents 1 and 3 differ", counting({1}), counting({3}));
}

TEST_CASE("a tile needs no bound and may exceed local memory", "[dsl][extents]") {
  Everywhere total([](Int n) {
    const Tensor big = empty({n, 1024}, i32);
    for (Int half : loop(2)) big(all, Slice{half * 512, half * 512 + 512}) = half + 1;
    return sum(transpose(big, 0, 1));
  });
  CHECK(total.gives(1) == Floats{1536});
  CHECK(total.gives(300) == Floats{300 * 1536});
}

TEST_CASE("the extents of a returned tensor cannot come from item", "[dsl][extents]") {
  Everywhere([](Tensor x, Tensor n) {
    return bad(x)(Slice{0, n(0).item()});
  }).refuses("depends on item()", counting({4}), numbers({2}, i32));
  CHECK(Everywhere([](Tensor x, Int n) { return x(Slice{n, x.shape(0)}); }).gives(counting({4}), 2) == Floats{2, 3});
}

TEST_CASE("an index drops its dim and a slice is clipped", "[dsl][views]") {
  Everywhere cut([](Tensor x, Int i, Int low, Int high) { return x(i, Slice{low, high}); });
  const Array x = counting({2, 4});
  CHECK(cut(x, 1, 1, 3)[0].shape() == Extents{2});
  CHECK(cut.gives(x, 1, 2, 9) == Floats{6, 7});
  CHECK(cut.gives(x, 0, 1, std::numeric_limits<std::int64_t>::max()) == Floats{1, 2, 3});
  CHECK(cut.gives(x, 0, 3, 1).empty());
  CHECK(cut.gives(x, 0, 7, 9).empty());
  CHECK(Everywhere([](Tensor t) {
          return t(Slice{1, std::numeric_limits<std::int64_t>::max()});
        }).gives(x) == Floats{4, 5, 6, 7});
}

TEST_CASE("nothing in a view counts from the end", "[dsl][views]") {
  Everywhere pick([](Tensor x, Int i) { return bad(x)(i); });
  pick.refuses("index -1 is out of range for extent 4", counting({4}), -1);
  pick.refuses("index 4 is out of range for extent 4", counting({4}), 4);
  Everywhere([](Tensor x) { return bad(x)(4); }).refuses("index 4 is out of range for extent 4", counting({4}));
  Everywhere cut([](Tensor x, Int low, Int high) { return bad(x)(Slice{low, high}); });
  cut.refuses("from -1 to 2 has a negative bound", counting({4}), -1, 2);
  cut.refuses("from 0 to -1 has a negative bound", counting({4}), 0, -1);
  Everywhere([](Tensor x) { return bad(x)(0, 0); }).refuses("has 2 entries", counting({4}));
  CHECK(Everywhere([](Tensor x, Int n) { return slice(x, {.start = n}); }).gives(counting({4}), -1) == Floats{3});
}

TEST_CASE("view clips its shape, but a valid shape is exact", "[dsl][views]") {
  const Array x = counting({3, 3});
  CHECK(Everywhere([](Tensor t, Int at) { return view(t, {2, 2}, {at, 1}); }).gives(x, 2) == Floats{7, 8});
  Everywhere exact([](Tensor t, Int at, Int n) { return view(bad(t), {2, 2}, {at, 1}, {.valid_shape = {n, 1}}); });
  CHECK(exact.gives(x, 1, 2) == Floats{4, 7});
  CHECK(exact.gives(x, 9, 0).empty());
  exact.refuses("valid_shape holds 3, which is beyond its bound 2", x, 0, 3);
  exact.refuses("2 elements at offset 2 do not fit extent 3", x, 2, 2);
  exact.refuses("must not be negative", x, -1, 1);
}

TEST_CASE("assemble stores the valid region, where it must fit", "[dsl][stores]") {
  Everywhere place([](Tensor x, Tensor out, Int at) { assemble(bad(x)(Slice{1, 9}), {at}, out); });
  const Array out = Array::zeros({5});
  place(counting({3}), out, 2);
  CHECK(values(out) == Floats{0, 0, 1, 2, 0});
  place.refuses("2 elements at offset 4 do not fit extent 5", counting({3}), out, 4);
}

TEST_CASE("a view sees later stores, but a value and a clone do not", "[dsl][views]") {
  const auto results = Everywhere([](Tensor x) {
    const Tensor window = x(0), copy = clone(x(0)), flat = reshape(x, {-1}), flipped = transpose(x, 0, 1);
    x(all) = 9;
    return std::vector{window + 0, copy, flat, flipped};
  })(counting({2, 2}));
  CHECK(values(results[0]) == Floats{9, 9});
  CHECK(values(results[1]) == Floats{0, 1});
  CHECK(values(results[2]) == Floats{0, 1, 2, 3});
  CHECK(values(results[3]) == Floats{0, 2, 1, 3});
}

TEST_CASE("a view of a view stores into the same memory", "[dsl][stores]") {
  const Array out = Array::zeros({2, 4});
  Everywhere([](Tensor t) {
    Tensor tail = t(1)(Slice{1, 4});
    tail(Slice{1, 9}) = 5;
  })(out);
  CHECK(values(out) == Floats{0, 0, 0, 0, 0, 0, 5, 5});
}

TEST_CASE("a store reads all of its right side first", "[dsl][stores]") {
  const Array up = counting({40}), down = counting({40}), square = counting({2, 2});
  Everywhere([](Tensor a, Tensor b, Tensor c) {
    a(Slice{1, 40}) = a(Slice{0, 39});
    b(Slice{0, 39}) = b(Slice{1, 40}) - b(0);
    c(all) = matmul(c, c) + transpose(c, 0, 1);
  })(up, down, square);
  CHECK(values(up)[39] == 38);
  CHECK(values(down)[38] == 39);
  CHECK(values(square) == Floats{2, 5, 7, 14});
}

TEST_CASE("a store broadcasts, and converts as cast does", "[dsl][stores]") {
  const Array out = Array::zeros({4, 3}, i8);
  Everywhere([](Tensor x, Tensor t, Int n) {
    t(Slice{0, 2}) = x;
    t(2, 0) = 1e9;
    t(2, 1) = -2.9;
    t(2, 2) = true;
    t(3, 0) = n;
    t(3, 1) = full({}, 300, {.dtype = i32});
  })(numbers({1.9F, -300, 200}), out, 1);
  Everywhere([](Tensor t, Int n) { t(0) = bad(n); }).refuses("the scalar 300 does not fit i8", out, 300);
  CHECK(values(out) == Floats{1, -128, 127, 1, -128, 127, 127, -2, 1, 1, 44, 0});
}

TEST_CASE("compound assignment stores through a view and rebinds a name", "[dsl][stores]") {
  const Array x = numbers({8, 8, 8, 8});
  const Floats returned = Everywhere([](Tensor t) {
                            Tensor name = t(Slice{0, 2});
                            name += 1;
                            name *= 4;
                            name -= 6;
                            name /= 3;
                            t(0) += 2;
                            t(1) -= 2;
                            t(2) *= 2;
                            t(3) /= 2;
                            return name;
                          }).gives(x);
  CHECK(values(x) == Floats{10, 6, 16, 4});
  CHECK(returned == Floats{10, 10});
}

TEST_CASE("assigning to the name of an output is caught", "[dsl][stores]") {
  const Signature signature = {input("x", {2}), output("out", {2})};
  const Array x = counting({2}), out = counting({2});
  Everywhere([](Tensor in, Tensor t) { t = bad(in) + 1; }).with(signature).refuses("out(all) =", x, out);
  Everywhere([](Tensor in, Tensor t) { t = bad(in) + 1; }).refuses("arg1(all) =", x, out);
  Everywhere([](Tensor in, Tensor t) {
    t(all) = in;
    Tensor head = t(0);
    head += bad(1);
  })
      .with(signature)
      .refuses("stores nothing", x, out);
  Everywhere([](Tensor in, Tensor t) {
    for (Int i : loop(2)) t = t + bad(in)(i);
  }).refuses("arg1(all) =", x, out);
  Everywhere([](Tensor in, Tensor t) {
    t(all) = 0;
    for (Int i : loop(2)) {
      for (Int j : loop(2)) t += bad(in)(i) * j;
    }
  }).refuses("arg1(all) =", x, out);
  Everywhere([](Tensor in, Tensor t) {
    for (Int i : loop(2)) {
      cond(i >= 0, [&] { t(i) = sum(in); });
      in = in + 2;
    }
  })(x, out);
  CHECK(values(out) == Floats{1, 5});
  CHECK(Everywhere([](Tensor t) {
          t = t + 1;
          return t;
        }).gives(x) == Floats{1, 2});
}

TEST_CASE("only outputs, inouts and scratch take stores, and outputs need one", "[dsl][stores]") {
  const Array x = counting({2});
  Everywhere store([](Tensor t) { t(0) = bad(1); });
  store.with({input("x", {2})}).refuses("which is an input", x);
  store.with({constant("x", {2})}).refuses("which is a constant", x);
  Everywhere([](Tensor t) { (t + 1)(0) = bad(1); }).refuses("which is a value", x);
  Everywhere([](Tensor t) { reshape(t, {2})(0) = bad(1); }).refuses("which is a value", x);
  Everywhere idle([](Tensor /*t*/) {});
  idle.with({output("y", {2})}).refuses("never stores to its output y", x);
  idle.with({inout("y", {2})}).refuses("never stores to its output y", x);
}

TEST_CASE("outputs and scratch can be read back, and scratch in a loop is new each time", "[dsl][stores]") {
  const Array out = Array::zeros({3});
  Everywhere([](Tensor t) {
    t(all) = 1;
    for (Int i : loop(3)) {
      const Tensor scratch = empty({i + 1}, f32);
      scratch(all) = t(i) + i;
      t(i) = sum(scratch);
    }
  }).with({output("out", {Dynamic})})(out);
  CHECK(values(out) == Floats{1, 4, 9});
}

TEST_CASE("item reads one integer at its point of the program", "[dsl][item]") {
  Everywhere read([](Tensor t) {
    const Int before = t(0).item();
    t(0) = 7;
    return full({}, before * 100 + t(Slice{0, 1}).item() * 10 + (sum(t) > 0).item());
  });
  for (const DType dtype : {i64, i32, i8, u8}) CHECK(read.gives(numbers({3, 0}, dtype)) == Floats{371});
  CHECK(read.gives(numbers({0, 0}, boolean)) == Floats{11});
  Everywhere misread([](Tensor t) { return full({}, bad(t).item()); });
  misread.refuses("not an integer or bool", numbers({1}));
  misread.refuses("has 2 elements", numbers({1, 2}, i32));
}

TEST_CASE("a reshape with a valid shape packs the valid region", "[dsl][reshape]") {
  Everywhere pack([](Tensor x, Int n) {
    const Tensor packed = reshape(bad(x)(Slice{1, 6}, Slice{2, 7}), {25}, {.valid_shape = {n}});
    CHECK(packed.shape(0).value() == 25);
    return packed;
  });
  CHECK(pack.gives(counting({4, 4}), 6) == Floats{6, 7, 10, 11, 14, 15});
  pack.refuses("has 6 valid elements", counting({4, 4}), 5);
  pack.refuses("holds 26, which is beyond its bound 25", counting({4, 4}), 26);
}

TEST_CASE("a constant shape with the elements of the bounds is the new bound", "[dsl][reshape]") {
  CHECK(Everywhere([](Tensor x) {
          return reshape(x(Slice{1, 6}, Slice{2, 7}), {25});
        }).gives(counting({4, 4})) == Floats{6, 7, 10, 11, 14, 15});
  Everywhere heads([](Tensor x) { return reshape(x(Slice{0, 64}, Slice{0, 128}), {64, 4, 32}); });
  CHECK(heads(counting({10, 128}))[0].shape() == Extents{10, 4, 32});
  CHECK(heads(counting({10, 64}))[0].shape() == Extents{10, 2, 32});
  CHECK(heads(counting({0, 128}))[0].shape() == Extents{0, 4, 32});
  Everywhere ones([](Tensor x) { return reshape(x(Slice{0, 4}, Slice{0, 6}), {1, 4, 1, 2, 3, 1}); });
  CHECK(ones(counting({3, 6}))[0].shape() == Extents{1, 3, 1, 2, 3, 1});
  Everywhere([](Tensor x) {
    return reshape(bad(x)(Slice{0, 8}), {2, 4});
  }).refuses("a tail of 6 elements does not divide", counting({6}));
}

TEST_CASE("any other shape gives the new extents", "[dsl][reshape]") {
  Everywhere rows([](Tensor x, Int n) { return reshape(bad(x)(Slice{0, 64}), {n, -1}); });
  CHECK(rows(counting({6}), 2)[0].shape() == Extents{2, 3});
  rows.refuses("has 6 valid elements", counting({6}), 4);
  rows.refuses("beside an extent of 0", counting({0}), 0);
  rows.refuses("holds -2", counting({6}), -2);
  CHECK(Everywhere([](Tensor x) {
          return reshape(x(Slice{0, 8}), {2, 3});
        })(counting({6}))[0]
            .shape() == Extents{2, 3});
  Everywhere([](Tensor x) { return reshape(bad(x), {-1, -1}); }).refuses("-1 twice", counting({6}));
}

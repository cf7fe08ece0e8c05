// Wrong values that other kernel compilers have given. README.md says where the other traps are tested.
#include <bit>
#include <cmath>

#include "dsl/control.hpp"
#include "dsl/primitives.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/guarded_memory.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

using Tensors = std::vector<Tensor>;
using Unary = Tensor (*)(Tensor);
constexpr float infinity = HUGE_VALF;

Array filled(const Extents& shape, float value, DType dtype = f32) {
  return detail::reshaped(numbers(Floats(detail::count_of(shape), value), dtype), shape);
}

bool all_near(const Floats& got, const Floats& expected, float tolerance = 0) {
  return std::ranges::equal(got, expected, [&](float a, float b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::fabs(a - b) <= tolerance;
  });
}

}  // namespace

TEST_CASE("a tail in K reads nothing of the next row, nor of the next column", "[traps][tails]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const auto product = [](Tensor a, Tensor b, Tensor b_turned) {
    return Tensors{matmul(a, b, {.out_dtype = f32}), matmul(a, b_turned, {.transpose_b = true, .out_dtype = f32})};
  };
  for (const auto role : {input, constant}) {
    for (const DType dtype : {f32, f16, bf16}) {
      const Kernel kernel = jit("k", product, {input("a", {2, "k"}), role("b", {"k", 16}), role("c", {2, "k"})});
      for (const std::int64_t k : {1, 2, 3, 7, 15, 17, 31, 33, 65}) {
        CAPTURE(dtype, k);
        const Array a = filled({2, k}, 1, dtype);
        detail::copy_into(detail::narrowed(a, 0, 1, 1), filled({}, NAN, dtype));
        const std::vector<Array> got = kernel(a, filled({k, 16}, 1, dtype), a);
        CHECK(values(detail::narrowed(got[0], 0, 0, 1)) == Floats(16, static_cast<float>(k)));
        CHECK(all_near(values(got[1]), {static_cast<float>(k), NAN, NAN, NAN}));
      }
    }
  }
}

TEST_CASE("no op forgets the valid shape of a tile", "[traps][tails]") {
  const std::pair<Unary, float> ops[] = {
      {[](Tensor t) { return cast(t, i8); }, 3},
      {[](Tensor t) { return cast(t, f16) + 1; }, 6},
      {[](Tensor t) { return exp(t - 1); }, 3},
      {[](Tensor t) { return logical_not(t - 1); }, 3},
      {[](Tensor t) { return mean(t); }, 1},
      {[](Tensor t) { return softmax(t) > 0.3; }, 3},
      {[](Tensor t) { return cumsum(t); }, 6},
      {[](Tensor t) { return sort(t).indices; }, 3},
      {[](Tensor t) { return matmul(t, t); }, 3},
      {[](Tensor t) {
         return cat({t, t});
       },
       6},
      {[](Tensor t) {
         return repeat(t, {2, 2});
       },
       12},
      {[](Tensor t) {
         return pad(t, {1, 1}, {.value = 2});
       },
       7},
      {[](Tensor t) { return tril(unsqueeze(t, 1) * t); }, 6},
      {[](Tensor t) { return reshape(unsqueeze(t, 1) * t, {64}); }, 9},
      {[](Tensor t) { return one_hot(cast(t, i32), 2); }, 3},
  };
  for (const auto& [op, total] : ops) {
    Everywhere of_tile([op = op](Tensor x, Int n) { return sum(op(view(x, {8}, {0}, {.valid_shape = {n}}))); });
    CHECK(of_tile.gives(filled({8}, 1), 3) == Floats{total});
  }
}

TEST_CASE("a tail is updated once, and its neighbours are not even rewritten", "[traps][tails]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const auto bump = [](Tensor x, Int n) { x(Slice{0, n}) += 1; };
  const GuardedMemory memory(1024);
  for (const DType dtype : {f32, f16, bf16, i64, i32, i8, u8}) {
    const Kernel kernel = jit("bump", bump, {inout("x", {Dynamic}), scalar("n")});
    for (std::int64_t n = 0; n <= 70; ++n) {
      CAPTURE(dtype, n);
      // All but the first n elements lie in the page that faults.
      const Array head = memory.hold(Array::zeros({n}, dtype));
      kernel(Array::view(head.raw_data(), dtype, {128}), n);
      REQUIRE(values(head) == Floats(n, 1));
    }
  }
}

TEST_CASE("a product with an inner extent of 0 still stores, and runs its epilogue", "[traps][tails]") {
  Everywhere layer([](Tensor a, Tensor b, Tensor bias, Tensor out) {
    out(0) = matmul(a, b, {.bias = bias});
    out(1) = matmul(a, b);
    out(2) = 2 * (matmul(a, b) + 1);
    out(3) += matmul(a, b);
  });
  for (const auto& [operands, sums] : {std::pair(f32, f32), {f16, f32}, {bf16, bf16}, {i8, i32}}) {
    const Array out = filled({4, 2, 3}, 7, sums);
    layer(Array::zeros({2, 0}, operands), Array::zeros({0, 3}, operands), numbers({1, 2, 3}, sums), out);
    CHECK(values(out) == Floats{1, 2, 3, 1, 2, 3, 0, 0, 0, 0, 0, 0, 2, 2, 2, 2, 2, 2, 7, 7, 7, 7, 7, 7});
  }
}

TEST_CASE("an infinite scale of no weights makes no NaN", "[traps][tails]") {
  Everywhere dequantising([](Tensor a, Tensor w, Tensor scale) { return matmul(a, (cast(w, f32) + scale) * scale); });
  CHECK(dequantising.gives(Array::zeros({2, 1, 0}), Array::zeros({2, 0, 2}, i8), numbers({infinity, NAN})) ==
        Floats(4, 0));
}

TEST_CASE("a large mean does not cancel a variance", "[traps][numerics]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("spread",
                            [](Tensor x) {
                              return Tensors{layer_norm(x), var(x), var(x, {.dim = 0})};
                            },
                            {input("x", {Dynamic, Dynamic})});
  for (const float mean : {1234.0F, 1234.567F, -1e6F / 3}) {
    for (const std::int64_t length : {3, 37, 256, 1000}) {
      CAPTURE(mean, length);
      for (const Array& result : kernel(filled({3, length}, mean)))
        CHECK(all_near(values(result), Floats(result.size()), 1e-6F));
    }
  }
  const Array apart = detail::reshaped(numbers({1e6F - 1, 1e6F, 1e6F + 1}), {1, 3});
  CHECK(values(kernel(apart)[1]) == Floats{1});
}

TEST_CASE("an exp inside a formula does not overflow", "[traps][numerics]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("saturating", [](Tensor x) {
    return Tensors{gelu(x, {.approximate = "tanh"}), gelu(x), silu(x), tanh(x), erf(x), sigmoid(x), softmax(x)};
  });
  for (const DType dtype : {f32, f16, bf16}) {
    for (const float large : {20.0F, 100.0F, 1024.0F, 32768.0F}) {
      const Floats expected[] = {{0, large}, {0, large}, {0, large}, {-1, 1}, {-1, 1}, {0, 1}, {0, 1}};
      const std::vector<Array> got = kernel(numbers({-large, large}, dtype));
      for (std::size_t i = 0; i < got.size(); ++i) {
        CAPTURE(dtype, large, i, values(got[i]));
        CHECK(all_near(values(got[i]), expected[i], 1e-6F));
      }
    }
  }
}

TEST_CASE("no rewrite assumes finite values", "[traps][numerics]") {
  const Unary identities[] = {
      [](Tensor x) { return x * 0; },
      [](Tensor x) { return x * full({2}, 0.0); },
      [](Tensor x) { return sub(x, x); },
      [](Tensor x) { return div(x, x); },
      [](Tensor x) { return x + 1 - x; },
      [](Tensor x) { return matmul(unsqueeze(x, 1), full({1}, 0.0)); },
      [](Tensor x) { return matmul(unsqueeze(x, 1), full({1}, 1.0), {.alpha = 0}); },
  };
  for (const Unary identity : identities) {
    CHECK(all_near(Everywhere(identity).gives(numbers({infinity, NAN})), {NAN, NAN}));
  }
  CHECK(Everywhere([](Tensor x) { return eq(x, x); }).gives(numbers({infinity, NAN})) == Floats{1, 0});
}

TEST_CASE("every way to narrow a float rounds to nearest, and overflows to infinity", "[traps][numerics]") {
  Everywhere narrow([](Tensor x, Tensor out, Int n) {
    out(0) = x;
    out(1) = cast(cast(x, out.dtype()), f32) * 1;
    out(2) = matmul(unsqueeze(x, 1), full({1}, 1.0), {.out_dtype = out.dtype()});
    out(3) = sum(unsqueeze(x, 0), {.dim = 0});
    out(4) = cat({x(Slice{0, 1}), x(Slice{1, 2})});
    out(5, 0) = std::bit_cast<float>(0x3f80ffff);
    out(5, 1) = n;
  });
  const Array x = numbers({std::bit_cast<float>(0x3f80ffff), 1e5});
  for (const auto& [dtype, rounded] : {std::pair(bf16, 99840.0F), {f16, infinity}}) {
    const Array out = Array::zeros({6, 2}, dtype);
    narrow(x, out, 100'000);
    for (int way = 0; way < 6; ++way) CHECK(values(detail::narrowed(out, 0, way, 1)) == Floats{1.0078125F, rounded});
  }
}

TEST_CASE("a softmax may start with any number of masked scores", "[traps][numerics]") {
  Everywhere weights([](Tensor x) {
    return Tensors{softmax(x), softmax(expand(unsqueeze(x, 1), {-1, 3}), {.dim = 0})(all, 2)};
  });
  for (const std::size_t masked : {1, 8, 300, 70'000}) {
    Floats scores(masked, -infinity), expected(masked, 0);
    scores.push_back(-1e5);
    expected.push_back(1);
    for (const Array& result : weights(numbers(scores))) CHECK((values(result) == expected));
  }
}

TEST_CASE("a store does not fuse with a read of its memory in another order", "[traps][aliasing]") {
  const Unary reorders[] = {
      [](Tensor x) { return transpose(x, 0, 1); },
      [](Tensor x) { return transpose(x + 1, 0, 1) - 1; },
      [](Tensor x) { return transpose(x, 0, 1) + x - x; },
      [](Tensor x) { return x + 66 * (x(0) - unsqueeze(x(0), 1)); },
      [](Tensor x) { return matmul(x, cast(arange(67) == unsqueeze(arange(67), 1), f32), {.transpose_a = true}); },
      [](Tensor x) {
        return reshape(index_select(reshape(x, {-1}), 0, reshape(cast(transpose(x, 0, 1), i32), {-1})), {67, 67});
      },
  };
  for (const Unary reorder : reorders) {
    const Array x = counting({67, 67});
    Everywhere([reorder](Tensor t) { t(all) = reorder(t); })(x);
    CHECK((values(x) == values(detail::swapped(counting({67, 67}), 0, 1))));
  }
}

TEST_CASE("the stride of a dim of extent 1 plays no part", "[traps][aliasing]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("row", [](Tensor x, Tensor out) { out(all) = matmul(x, x, {.transpose_b = true}) + x; });
  Floats x = {1, 1, 1, 1, 2, 2, 2, 2};
  for (const std::int64_t stride : {8, 1, 0, -5}) {
    Floats out(8);
    kernel(Array::view(x.data(), {1, 8}, {stride, 1}), Array::view(out.data(), {1, 8}, {stride, 1}));
    CHECK(out == Floats{21, 21, 21, 21, 22, 22, 22, 22});
  }
  CHECK(kernel.compile_count() == 1);
}

TEST_CASE("arguments may interleave, and inputs may repeat or run backwards, but outputs may not overlap",
          "[traps][aliasing]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("twice", [](Tensor x, Tensor out) { out(all) = 2 * x; });
  Floats memory = {1, 2, 0, 0, 3, 4, 0, 0};
  const auto at = [&](int offset, const Extents& strides) {
    return Array::view(memory.data() + offset, {2, 2}, strides);
  };
  kernel(at(0, {4, 1}), at(2, {4, 1}));
  CHECK(memory == Floats{1, 2, 2, 4, 3, 4, 6, 8});
  kernel(at(5, {0, -1}), at(2, {4, 1}));
  CHECK(memory == Floats{1, 2, 8, 6, 3, 4, 8, 6});
  CHECK_THROWS_WITH(kernel(at(0, {4, 1}), at(2, {0, 1})), mentions("overlaps itself"));
  CHECK_THROWS_WITH(kernel(at(0, {0, 0}), at(2, {1, 1})), mentions("overlaps itself"));
  CHECK_THROWS_WITH(kernel(at(0, {4, 1}), at(1, {4, 1})), mentions("share elements"));
}

TEST_CASE("stores through repeated slots keep their order, and a table of bounds is read again", "[traps][aliasing]") {
  const ScopedOption two("cores", 2);
  const Array cache = Array::zeros({3, 20'000});
  Everywhere([](Tensor out, Tensor slots) {
    for (Int i : loop(slots.shape(0))) out(slots(i).item()) = i;
    out(slots(0).item(), 1) = 50;
    out(slots(2).item(), 1) = 60;
  })(cache, numbers({1, 0, 1, 2, 0, 1, 1, 0}, i32));
  CHECK(values(detail::narrowed(cache, 1, 0, 2)) == Floats{7, 7, 6, 60, 3, 3});

  const Array table = numbers({1, 0}, i64);
  Everywhere([](Tensor t) {
    for ([[maybe_unused]] Int i : loop(3)) {
      for ([[maybe_unused]] Int j : loop(t(0).item())) t(all) += 1;
    }
  })(table);
  CHECK(values(table) == Floats{8, 7});
}

TEST_CASE("work that is hoisted out of a loop or branch that does not run raises nothing", "[traps][hoisting]") {
  Everywhere guarded([](Tensor x, Tensor zero, Tensor far, Int n) {
    for ([[maybe_unused]] Int i : loop(n)) x(all) += floor_divide(far, zero) + index_select(zero, 0, far);
    cond(n > 0, [&] { x(all) = remainder(far, zero) + far(Int(1) / n + 1000); });
    return x;
  });
  guarded.with({inout("x", {1}), constant("zero", {1}), constant("far", {Dynamic}), scalar("n")});
  CHECK(guarded.gives(numbers({5}), numbers({0}, i32), numbers({1e9}, i32), 0) == Floats{5});
  guarded.with({inout("x", {1}), constant("zero", {1}), constant("far", {1}), scalar("n")});
  CHECK(guarded.gives(numbers({5}), numbers({0}, i32), numbers({1e9}, i32), 0) == Floats{5});
}

TEST_CASE("packed operands and shared subexpressions see a store between two reads", "[traps][hoisting]") {
  Everywhere twice([](Tensor a, Tensor w, Tensor out) {
    const auto work = [&] { return matmul(a, w) + sum(w); };
    out(0) = work();
    for (Int i : loop(1, 3)) {
      out(i) = work();
      w(all) += 1;
    }
    out(3) = work();
    cond(a.shape(0) > 0, [&] { w(all) += 1; });
    out(4) = work();
  });
  const Array out = Array::zeros({5, 40, 32});
  twice(filled({40, 32}, 1), filled({32, 32}, 1), out);
  CHECK(values(detail::restrided(out, 40 * 32 - 1, {5}, {40 * 32})) == Floats{1056, 1056, 2112, 3168, 4224});
}

TEST_CASE("a slice clips at any bound, though Int arithmetic may not overflow", "[traps][integers]") {
  Everywhere clipped([](Tensor x, Int most) {
    x(Slice{1, INT64_MAX}) += 1;
    x(Slice{2, most}) += 1;
    x(Slice{most, most}) += 1;
    x(Slice{INT64_MAX, INT64_MAX}) += 1;
    for (Int i : loop(3)) x(Slice{i + 1, most}) += 1;
    x(most - most / 2 * 2 + 1) += 1;  // Only the total of a sum has to fit.
    return slice(slice(x, {.start = -most, .stop = most}), {.stop = INT64_MAX - most % 2});
  });
  CHECK(clipped.gives(Array::zeros({4}), INT64_MAX) == Floats{0, 2, 5, 5});
  Everywhere([](Tensor x, Int most) {
    return x(Slice{0, bad(most) + 1});
  }).refuses("overflow", Array::zeros({4}), INT64_MAX);
}

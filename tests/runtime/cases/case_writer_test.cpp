#include <cmath>
#include <tilery/tilery.hpp>

#include "runtime/kernel/case_kernel.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/mismatch.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using detail::Case;

namespace {

using Arguments = std::vector<KernelArgument>;

/// Runs a case, and checks it against its own goldens and against `expected`: the arguments, then the returned tensors.
void check_case(const Case& loaded, const Arguments& expected) {
  const std::vector<Array> returned = kernel_of(loaded)(loaded.arguments);
  REQUIRE_FALSE(loaded.outputs.empty());
  for (const detail::CaseOutput& output : loaded.outputs) {
    CAPTURE(output.name);
    const Array& got = loaded.result(output, returned);
    CHECK_FALSE(detail::find_mismatch(output.name, got, output.golden.value(), output.tolerance));
    CHECK_FALSE(detail::find_mismatch(output.name, got, *expected.at(output.position).array, {1e-5, 1e-6}));
  }
}

/// Saves a kernel, and saves again what that loads as. Both must give its results. Gives the first program.
std::string round_trip(const Kernel& kernel, Arguments args) {
  const TempFolder folder;
  kernel.save(folder.path("first"), args);
  const std::vector<Array> returned = kernel(args);
  args.insert(args.end(), returned.begin(), returned.end());
  const std::string program = folder.read("first/program.json");
  INFO(program);
  const Case first = detail::load_case(folder.path("first"));
  kernel_of(first).save(folder.path("second/nested"), first.arguments);
  check_case(first, args);
  check_case(detail::load_case(folder.path("second/nested")), args);
  return program;
}

Array noise(std::vector<std::int64_t> shape, int seed = 1) {
  return Array::random(std::move(shape), f32, {.seed = seed});
}

void product_of_tiles(Tensor a, Tensor b, Tensor out) {
  const Int batch = b.shape(0), seq = b.shape(1);
  for (Int i : loop(ceil_div(batch, 5), {.name = "batch", .unroll = {2, 1}})) {
    for (Int j : loop(ceil_div(seq, 5), {.name = "the seq", .parallel = true})) {
      const Slice bs{i * 5, (i + 1) * 5}, ss{j * 5, (j + 1) * 5};
      const Int k = min(5, batch - i * 5) * min(5, seq - j * 5);
      out(i, j) = matmul(reshape(a(all, bs, ss), {4, 25}, {.valid_shape = {4, k}}),
                         reshape(b(bs, ss, all), {25, 3}, {.valid_shape = {k, 3}}));
    }
  }
}

}  // namespace

TEST_CASE("a kernel without loops is saved as plain ops", "[save]") {
  const Kernel kernel =
      jit("dense",
          [](Tensor x, Tensor w, Tensor b) { return clamp(gelu(matmul(x, w) + b), {.min = -INFINITY, .max = 0.5}); },
          {input("x", {"rows", "k"}), constant("w", {Dynamic, 4}), input("b", {Dynamic})});
  const std::string program = round_trip(kernel, {noise({3, 5}), noise({5, 4}), noise({4})});
  CHECK_THAT(program, mentions(R"({"name": "w", "dtype": "f32", "shape": ["w_0", 4], "constant": true})"));
  CHECK_THAT(program, mentions(R"({"op": "matmul", "args": {"a": "%x", "b": "%w"}, "out": [)"));
  CHECK_THAT(program, mentions(R"("min": "-inf", "max": 0.5)") && !mentions("window") && !mentions(R"("check")"));
}

TEST_CASE("nested loops over tiles with tails load back", "[save]") {
  const Kernel kernel = jit(
      "tiles", product_of_tiles,
      {input("a", {4, Dynamic, Dynamic}), input("b", {Dynamic, Dynamic, 3}), output("out", {Dynamic, Dynamic, 4, 3})});
  const std::string program = round_trip(kernel, {noise({4, 7, 11}), noise({7, 11, 3}), Array::zeros({2, 3, 4, 3})});
  CHECK_THAT(program, mentions(R"("name": "batch", "unroll": [2, 1])") && mentions(R"("parallel": true)"));
}

TEST_CASE("carried variables, branches, items, scratch, scalars and an inout load back", "[save]") {
  const auto body = [](Tensor x, Tensor lengths, Int step) {
    Tensor a = full({4}, 1), b = full({4}, 2);
    Int count = 0;
    const Tensor scratch = empty({2, 4}, f32);
    for (Int i : loop(1, x.shape(0), step)) {
      std::swap(a, b);
      Tensor part = x(i, Slice{0, lengths(i).item()});
      cond(
          i % 3 == 0 && count < 5,
          [&] {
            part = x(i - 1);
            count += 2;
          },
          [&] { a = a + x(i); });
      cond(count > 0, [&] { x(0) += sum(part); });
      for (Int j : loop(part.valid_shape(0))) b = b + part(j);
    }
    scratch(0) = a;
    scratch(1) = count;
    return std::vector{scratch, b, b, lengths};
  };
  const Kernel kernel = jit("control", body, {inout("x", {"n", 4}), input("lengths", {"n"}), scalar("nan")});
  round_trip(kernel, {noise({8, 4}), array_of<std::int32_t>({0, 1, 2, 3, 4, 0, 2, 9}), 2});
}

TEST_CASE("a bound survives where it changes the meaning", "[save]") {
  const auto body = [](Tensor x, Tensor out) {
    for (Slice rows : tiles(x.shape(0), 4)) {
      const Tensor first = x(Slice{rows.start, rows.start + 1});
      out(rows) = reshape(reshape(x(rows), {4, 2, 3}) * 2, {4, 6}) - first;
    }
  };
  round_trip(jit("bounds", body, {input("x", {"n", 6}), output("out", {"n", 6})}),
             {noise({9, 6}), Array::zeros({9, 6})});
}

TEST_CASE("an expression that shares its parts stays short", "[save]") {
  const auto body = [](Int n) {
    for (int i = 0; i < 40; ++i) n = max(n % 1000, 7 - n / -3) * 3 - min(n, 5);
    return full({}, n, {.dtype = i64});
  };
  CHECK(round_trip(jit("shared", body), {-77}).size() < 20'000);
}

TEST_CASE("a library op stays one op", "[save]") {
  const auto body = [](Tensor x, Tensor w) { return ffn(x, w, w, "silu", {.expert_tokens = Counts{2, 3}}); };
  const std::string program = round_trip(jit("experts", body), {noise({5, 4}), noise({2, 4, 4})});
  CHECK_THAT(program, mentions(R"("op": "ffn")") && !mentions("matmul"));
}

TEST_CASE("hints, labels, scopes and source lines load back", "[save]") {
  const int line = __LINE__ + 7;
  const auto body = [](Tensor x) {
    const Label label("a \"quoted\"\nlabel");
    set_cube_tile_shapes({16, 32}, {16, 64}, {32, 128});
    for ([[maybe_unused]] Int i : loop(2)) {
      const SuperKernel scope("inner");
      set_vec_tile_shapes({8, 16});
      x = matmul(x, x);
    }
    return x;
  };
  const TempFolder folder;
  jit("hints", body).save(folder.path(), noise({3, 3}));
  const Case loaded = detail::load_case(folder.path());
  const detail::Graph graph = detail::trace_kernel(loaded.source, loaded.arguments);
  const detail::Node& product = graph.body.nodes.back().blocks.at(0).nodes.back();
  const detail::Context& context = graph.contexts[product.context];
  CHECK(context.label == "a \"quoted\"\nlabel");
  CHECK(context.super_kernel == "inner");
  CHECK(context.cube_tile == std::vector<std::int64_t>{16, 32, 16, 64, 32, 128});
  CHECK(context.vec_tile == std::vector<std::int64_t>{8, 16});
  CHECK(detail::to_text(product.where) == detail::message("{}:{}", __FILE__, line));
}

TEST_CASE("a case keeps the strides and options of its run, and saving changes no argument", "[save]") {
  std::vector<float> memory = {1, 2, 3, 4, 5, 6};
  Kernel kernel = jit("double", [](Tensor x) { x(all) *= 2; });
  kernel.set_option("view_fusion_level", 0);
  const TempFolder folder;
  kernel.save(folder.path(), Array::view(memory.data(), {3, 2}, {1, 3}));
  CHECK(memory == std::vector<float>{1, 2, 3, 4, 5, 6});
  const Case loaded = detail::load_case(folder.path());
  CHECK(loaded.arguments[0].array->strides() == std::vector<std::int64_t>{1, 3});
  CHECK(elements_of(*loaded.outputs.at(0).golden) == std::vector<float>{2, 8, 4, 10, 6, 12});
  CHECK_THAT(folder.read("program.json"), mentions(R"("view_fusion_level": "0")"));
}

TEST_CASE("the case of a run that fails has the same error", "[save]") {
  const Kernel kernel = jit("picky", [](Tensor x, Int k) {
    require(k < 3, "k is {}, which is too many", k);
    return x * k;
  });
  const TempFolder folder;
  const ScopedOption quiet("log_level", "off");
  kernel.save(folder.path(), noise({2}), 7);
  const Case loaded = detail::load_case(folder.path());
  CHECK_THROWS_WITH(kernel_of(loaded)(loaded.arguments),
                    mentions("case_writer_test.cpp:") && mentions("k is 7, which is"));
  CHECK_THROWS_WITH(kernel.save(folder.path("program.json/below"), noise({2}), 1),
                    mentions("cannot create the folder"));
}

// Block formats and their products, against the oracle on every back end.
#include <algorithm>
#include <cmath>
#include <tilery/tilery.hpp>

#include "runtime/kernel/weights.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/oracle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;
using detail::BlockSize;

namespace {

using Tensors = std::vector<Tensor>;
using Body = std::function<Tensors(const Tensors&)>;

/// Rows of `k` values with any codes and factors, and scales below 2.
Array random_blocks(Extents rows, std::int64_t k, BlockSize size) {
  rows.push_back(k / size.values * size.bytes);
  const Array blocks = Array::random(rows, u8, {.seed = 5, .low = 0, .high = 256});
  for (std::int64_t first = 0; first < blocks.size(); first += size.bytes) {
    std::uint8_t* block = blocks.data<std::uint8_t>() + first;
    block[size.name == "q6_k" ? 209 : 1] &= 0xbf;
    if (size.name.ends_with("_1") || size.name == "q4_k" || size.name == "q5_k") block[3] &= 0xbf;
  }
  return blocks;
}

/// The first argument is an input, and the others are constants if asked for.
detail::KernelSource source_of(const Body& body, const Everywhere::Arguments& args, bool has_constants = true) {
  Signature signature;
  for (const KernelArgument& arg : args) {
    const std::string name = detail::message("p{}", signature.size());
    const std::vector<Dim> dims(arg.array->rank(), Static);
    signature.push_back(has_constants && !signature.empty() ? constant(name, dims) : input(name, dims));
  }
  return {"k", signature, [body](std::span<const detail::Binding> bindings) {
            Tensors parameters;
            for (const detail::Binding& binding : bindings) parameters.emplace_back(binding);
            return body(parameters);
          }};
}

/// Also that the core count changes no bit.
void check_against_oracle(const Body& body, const Everywhere::Arguments& args) {
  const detail::Graph graph = detail::trace_kernel(source_of(body, args), args);
  const detail::Oracle oracle(graph, args);
  for (const std::string& backend : backend_names()) {
    for (const bool has_constants : {true, false}) {
      if (backend == "interpreter" && !has_constants) continue;
      CAPTURE(backend, has_constants);
      const ScopedOption chosen("backend", backend);
      const Kernel kernel(source_of(body, args, has_constants));
      const std::vector<Array> results = kernel(args);
      for (const detail::Mismatch& mismatch : oracle.judge(args, results)) FAIL_CHECK(to_text(mismatch));
      if (backend == "interpreter") continue;
      const ScopedOption alone("cores", 1);
      CHECK(values(kernel(args)[0]) == values(results[0]));
    }
  }
}

/// The name of each step, for a kernel that folds nothing.
std::vector<std::string> steps_of(const Body& body, const Everywhere::Arguments& args) {
  const ScopedOption chosen("backend", compiling_backends().front());
  const Kernel kernel(source_of(body, args));
  CHECK_FALSE(detail::compile_without_packing(kernel, args)->executable->prelude());
  std::vector<std::string> names;
  for (const detail::Step& step : plan_of(kernel, args).steps) {
    CHECK_THAT(detail::to_text(step.where), mentions("quantized_test.cpp:"));
    names.emplace_back(step.ops.front());
  }
  return names;
}

Body product_in(BlockSize size, bool rounds) {
  return [=](const Tensors& t) {
    const auto a_format = rounds ? std::optional<std::string>("q8_0") : std::nullopt;
    return Tensors{quantized_matmul(t[0], t[1], std::string(size.name), {.a_format = a_format})};
  };
}

const BlockSize q4_0 = *detail::find_block_size("q4_0");

}  // namespace

TEST_CASE("blocks hold the bytes of a GGUF file", "[quantized]") {
  Floats x(32, 0);
  x[0] = 2.5;
  x[1] = -127;
  x[2] = 0.49999997F;
  x[17] = -0.5;
  Floats bytes(34, 0);
  bytes[1] = 0x3c;  // A scale of 1.
  bytes[2] = 3;
  bytes[3] = 256 - 127;
  bytes[19] = 255;
  CHECK(Everywhere([](Tensor t) { return quantize(t, "q8_0"); }).gives(numbers(x)) == bytes);

  Floats nibbles(18, 0x88);
  nibbles[0] = 0;
  nibbles[1] = 0x40;  // A scale of 2.
  nibbles[2] = 0xf0;
  Floats y(32, 0);
  y[0] = -16;
  y[16] = 14;
  CHECK(Everywhere([](Tensor t) { return dequantize(t, "q4_0"); }).gives(numbers(nibbles, u8)) == y);
  CHECK(Everywhere([](Tensor t) { return quantize(t, "q4_0"); }).gives(numbers(y)) == nibbles);
}

TEST_CASE("quantize gives the reference's bytes for any values and strides", "[quantized]") {
  const std::string format = GENERATE("q8_0", "q4_0");
  const Array x = Array::random({64, 64});
  const Floats special = {NAN, HUGE_VALF, -HUGE_VALF, 3e38F, 1e7, -1, 1};
  for (std::size_t row = 0; row < special.size(); ++row) x.data<float>()[row * 64 + 9] = special[row];
  for (const auto& [row, value] : {std::pair{10, 0.0F}, {11, 1e-40F}, {12, -1e-7F}})
    std::fill_n(x.data<float>() + row * 64, 64, value);
  check_against_oracle(
      [&](const Tensors& t) {
        return Tensors{quantize(t[0], format), quantize(transpose(t[0], 0, 1), format),
                       quantize(t[0](all, Slice{7, 39}), format), quantize(cast(t[0], bf16), format)};
      },
      {x});
}

TEST_CASE("every format is read exactly, in each dtype", "[quantized]") {
  const BlockSize size = GENERATE(from_range(std::begin(detail::block_sizes), std::end(detail::block_sizes)));
  const std::string format(size.name);
  CAPTURE(format);
  const Array blocks = random_blocks({3}, 512, size);
  check_against_oracle(
      [&](const Tensors& t) {
        return Tensors{dequantize(t[0], format), dequantize(t[0], format, {.dtype = f16}),
                       dequantize(t[0], format, {.dtype = bf16}), dequantize(t[1], format)};
      },
      {blocks, detail::swapped(detail::swapped(blocks, 0, 1).contiguous(), 0, 1)});
}

TEST_CASE("products are right in every format, for each kind of strip", "[quantized]") {
  const BlockSize size = GENERATE(from_range(std::begin(detail::block_sizes), std::end(detail::block_sizes)));
  const bool rounds = GENERATE(true, false);
  for (const auto& [m, k, n] : {std::array{1, 512, 35}, {2, 256, 1}, {7, 256, 17}, {27, 1024, 19}}) {
    CAPTURE(size.name, rounds, m, k, n);
    check_against_oracle(product_in(size, rounds), {Array::random({m, k}), random_blocks({n}, k, size)});
  }
}

TEST_CASE("products are right across tiles, and when they are empty", "[quantized]") {
  const bool rounds = GENERATE(true, false);
  for (const auto& [m, k, n] :
       {std::array{150, 32, 130}, {1, 64, 1100}, {0, 32, 3}, {3, 0, 5}, {30, 0, 5}, {3, 32, 0}}) {
    CAPTURE(rounds, m, k, n);
    check_against_oracle(product_in(q4_0, rounds), {Array::random({m, k}), random_blocks({n}, k, q4_0)});
  }
}

TEST_CASE("integer sums do not saturate at the extreme codes", "[quantized]") {
  const BlockSize size = GENERATE(from_range(std::begin(detail::block_sizes), std::end(detail::block_sizes)));
  CAPTURE(size.name);
  const Array b = random_blocks({4}, 256, size), a = Array::empty({2, 256});
  std::fill_n(a.data<float>(), 256, 1.0F);
  std::fill_n(a.data<float>() + 256, 256, -1.0F);
  const std::int64_t row_bytes = b.shape()[1], first_code = size.name == "q6_k" ? 0 : size.name.ends_with("_0") ? 2 : 4;
  for (std::int64_t i = 0; i < b.size(); ++i) {
    if (i % size.bytes >= first_code && i % size.bytes < 192)
      b.data<std::uint8_t>()[i] = std::array<std::uint8_t, 4>{0, 0xff, 0x80, 0x7f}[i / row_bytes];
  }
  check_against_oracle(product_in(size, true), {a, b});
}

TEST_CASE("products take batches, slices, a lone row, a bias and narrow floats", "[quantized]") {
  const std::optional<std::string> a_format =
      GENERATE(std::optional<std::string>(), std::optional<std::string>("q8_0"));
  const DType dtype = GENERATE(f32, f16);
  check_against_oracle(
      [&](const Tensors& t) {
        const Tensor a = t[0], b = t[1];
        const auto product = [&](const Tensor& x, const Tensor& w) {
          return quantized_matmul(x, w, "q4_0", {.a_format = a_format});
        };
        return Tensors{product(a, b),
                       product(a, b(1)),
                       product(a(0, 1), b),
                       product(a(2), b(2, Slice{3, 20})),
                       product(a(0, all, Slice{32, 96}), b(0, all, Slice{18, 54})),
                       relu(quantized_matmul(a(1), b(0), "q4_0", {.bias = t[2], .a_format = a_format}))};
      },
      {Array::random({3, 5, 96}, dtype), random_blocks({3, 21}, 96, q4_0), Array::random({21})});
}

TEST_CASE("dequantize and matmul make no wide copy", "[quantized]") {
  using Spelling = std::function<Tensor(const Tensor&, const Tensor&)>;
  const MatmulOptions by_rows{.transpose_b = true};
  const std::vector<Spelling> spellings = {
      [&](const Tensor& a, const Tensor& w) { return matmul(a, w, by_rows); },
      [&](const Tensor& a, const Tensor& w) { return matmul(a, transpose(w, 1, 2), {.alpha = 0.5}); },
      [&](const Tensor& a, const Tensor& w) {
        return matmul(a, w(1, Slice{5, 30}), by_rows);
      },
      [&](const Tensor& a, const Tensor& w) {
        return matmul(a, transpose(w(2), 0, 1)(all, Slice{3, 9}));
      },
      [&](const Tensor& a, const Tensor& w) {
        return matmul(a(0), reshape(w, {-1, 64}), by_rows);
      },
      [&](const Tensor& a, const Tensor& w) {
        return matmul(a(all, Slice{0, 32}), narrow(w, 2, 32, 32), by_rows);
      },
      [&](const Tensor& a, const Tensor& w) {
        Tensor y = empty({4, 33}, f32);
        for (Slice rows : tiles(33, 16)) y(all, rows) = matmul(a, w(0, rows), by_rows);
        return y;
      }};
  const Everywhere::Arguments args = {Array::random({4, 64}), random_blocks({3, 33}, 64, q4_0)};
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    CAPTURE(i);
    const Body body = [&](const Tensors& t) { return Tensors{spellings[i](t[0], dequantize(t[1], "q4_0"))}; };
    check_against_oracle(body, args);
    const std::vector<std::string> steps = steps_of(body, args);
    CHECK(std::ranges::count(steps, "quantized_matmul") == 1);
    CHECK(std::ranges::count(steps, "dequantize") == 0);
  }
}

TEST_CASE("codes with a scale for each group make no wide copy", "[quantized]") {
  const DType codes = GENERATE(i8, u8);
  const bool by_rows = GENERATE(true, false);
  using Spelling = std::function<Tensor(const Tensor&, const Tensor&, const Tensor&)>;
  const std::vector<Spelling> spellings = {
      [](const Tensor& q, const Tensor& scale, const Tensor& /*offset*/) { return cast(q, f32) * scale; },
      [](const Tensor& q, const Tensor& scale, const Tensor& offset) { return scale * (cast(q, f16) + offset); },
      [](const Tensor& q, const Tensor& scale, const Tensor& /*offset*/) { return (cast(q, f32) - 8) * scale; },
      [](const Tensor& q, const Tensor& scale, const Tensor& offset) { return q * scale - offset; }};
  for (const auto& sizes : {std::array{1, 3, 32, 35}, {9, 3, 100, 17}, {4, 1, 600, 2}, {2, 0, 4, 3}}) {
    const int m = sizes[0], groups = sizes[1], size = sizes[2], n = sizes[3], k = groups * size;
    const Extents terms = by_rows ? Extents{2, n, groups, 1} : Extents{2, groups, 1, n};
    const Everywhere::Arguments args = {Array::random({m, k}),
                                        Array::random(by_rows ? Extents{2, n, k} : Extents{2, k, n}, codes,
                                                      {.low = codes == i8 ? -128 : 0, .high = codes == i8 ? 128 : 256}),
                                        Array::random(terms, f32, {.seed = 1}), Array::random(terms, f16, {.seed = 2})};
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      CAPTURE(name_of(codes), by_rows, m, groups, size, n, i);
      const Body body = [&](const Tensors& t) {
        const Tensor q = reshape(t[1](1), by_rows ? Shape{n, groups, size} : Shape{groups, size, n});
        const Tensor w = reshape(spellings[i](q, t[2](1), t[3](1)), by_rows ? Shape{n, k} : Shape{k, n});
        if (i == 2 && by_rows) return Tensors{matmul(t[0], transpose(w, 0, 1), {.alpha = 2})};
        return Tensors{matmul(t[0], w, {.transpose_b = by_rows})};
      };
      check_against_oracle(body, args);
      if (k > 0) CHECK(steps_of(body, args).back() == "group_scaled_matmul");
    }
  }
}

TEST_CASE("what cuts blocks, or sums across them, is dequantised first", "[quantized]") {
  check_against_oracle(
      [](const Tensors& t) {
        const Tensor w = dequantize(t[1], "q4_0");
        return Tensors{matmul(t[0], w), matmul(t[0], w(all, Slice{3, 35}), {.transpose_b = true}), w(all, 40),
                       slice(w, {.dim = 1, .step = 2}), w(all, Slice{0, 64}.every(2))};
      },
      {Array::random({4, 32}), random_blocks({32}, 64, q4_0)});
}

TEST_CASE("rows are picked before they are dequantised", "[quantized]") {
  const Body body = [](const Tensors& t) {
    return Tensors{index_select(dequantize(t[1], "q4_0"), 0, reshape(t[0], {3, 1}))};
  };
  const Everywhere::Arguments args = {numbers({7, 0, 7}, i64), random_blocks({9}, 64, q4_0)};
  check_against_oracle(body, args);
  CHECK(steps_of(body, args) == std::vector<std::string>{"index_select", "dequantize"});
}

TEST_CASE("products of the same activations round them once", "[quantized]") {
  const Body body = [](const Tensors& t) {
    return Tensors{product_in(q4_0, true)({t[0], t[1]})[0], product_in(detail::block_sizes[0], true)({t[0], t[2]})[0]};
  };
  const Everywhere::Arguments args = {Array::random({4, 64}), random_blocks({9}, 64, q4_0),
                                      random_blocks({5}, 64, detail::block_sizes[0])};
  CHECK(std::ranges::count(steps_of(body, args), "quantize") == 1);
}

TEST_CASE("the step that makes values also quantises them", "[quantized]") {
  const Extents shape = GENERATE(Extents{64}, Extents{1, 96}, Extents{3, 0, 32}, Extents{2, 3, 101, 64});
  const Everywhere::Arguments args = {Array::random(shape)};
  const auto scaled = [](const Tensor& x) { return x * amax(x, {.dim = {-1}, .keepdim = true}); };
  const Body alone = [&](const Tensors& t) { return Tensors{quantize(scaled(t[0]), "q8_0")}; };
  const Body beside = [](const Tensors& t) {
    const Tensor doubled = t[0] * 2;
    return Tensors{quantize(doubled, "q4_0"), doubled};
  };
  for (const Body& body : {alone, beside}) {
    const Kernel kernel(source_of(body, args));
    CHECK(plan_of(kernel, args).steps.size() == 1);
    const std::vector<Array> expected = [&] {
      const ScopedOption reference("backend", "interpreter");
      return kernel(args);
    }();
    for (const std::string& backend : compiling_backends()) {
      const ScopedOption chosen("backend", backend);
      const std::vector<Array> results = kernel(args);
      for (std::size_t i = 0; i < results.size(); ++i) CHECK((values(results[i]) == values(expected[i])));
    }
  }
}

TEST_CASE("a packed weight is about as small as its blocks, and serves every product", "[quantized]") {
  const BlockSize size = GENERATE(from_range(std::begin(detail::block_sizes), std::end(detail::block_sizes)));
  const ScopedOption chosen("backend", compiling_backends().front());
  const Array b = random_blocks({32}, 256, size);
  for (const std::int64_t rows : {1, 40}) {
    const Everywhere::Arguments args = {Array::random({rows, 256}), b};
    for (const bool rounds : {true, false}) (void)Kernel(source_of(product_in(size, rounds), args))(args);
  }
  const std::int64_t packed = detail::Weight::find(b)->memory.packed_bytes();
  CHECK(packed >= b.size());
  CHECK(packed <= b.size() * 103 / 100);
}

TEST_CASE("each spelling takes run-time extents, checked mode and the check of the passes", "[quantized]") {
  using Option = std::pair<const char*, OptionValue>;
  const Option option =
      GENERATE(Option("run_mode", "checked"), Option("verify_passes", true), Option("keep_promoted", false));
  CAPTURE(option.first);
  const ScopedOption chosen(option.first, option.second), judged("check_accuracy", true);
  const auto body = [](Tensor a, Tensor b, Tensor codes) {
    const Tensor w = dequantize(b, "q4_0"), scaled = reshape(cast(codes, f32) * 0.5, {-1, a.shape(1)});
    Tensor sums = quantized_matmul(a, b, "q4_0", {.a_format = "q8_0"}) + matmul(a, scaled, {.transpose_b = true});
    for (Slice k : tiles(a.shape(1), 64)) sums = sums + matmul(a(all, k), w(all, k), {.transpose_b = true});
    return sums;
  };
  const Kernel kernel =
      jit("k", body, {input("a", {"m", 96}), constant("b", {"n", 54}), constant("codes", {"n", 3, 32})});
  for (const std::int64_t rows : {1, 20}) {
    CHECK_NOTHROW(kernel(Array::random({rows, 96}), random_blocks({rows + 2}, 96, q4_0),
                         Array::random({rows + 2, 3, 32}, i8, {.low = -128, .high = 128})));
  }
}

TEST_CASE("misuse of blocks is refused by name", "[quantized]") {
  const Array x = Array::zeros({2, 48}), bytes = Array::zeros({2, 36}, u8);
  Everywhere([](Tensor t) { return quantize(bad(t), "q8_0"); }).refuses("has 48 values, but a block of q8_0 has 32", x);
  Everywhere([](Tensor t) { return quantize(bad(t), "q6_k"); }).refuses("not one of [q8_0, q4_0]", x);
  Everywhere([](Tensor t) { return quantize(bad(t), "q8_0"); }).refuses("needs a float dtype, not u8", bytes);
  Everywhere([](Tensor t) { return dequantize(bad(t), "q2_k"); }).refuses("format is \"q2_k\"", bytes);
  Everywhere([](Tensor t) { return dequantize(bad(t), "q4_0"); }).refuses("but blocks are u8", x);
  Everywhere([](Tensor t) {
    return dequantize(bad(t), "q4_1");
  }).refuses("has 36 bytes, but a block of q4_1 has 20", bytes);
  Everywhere([](Tensor a, Tensor b) {
    return quantized_matmul(bad(a), b, "q4_0");
  }).refuses("holds 64 values", x, bytes);
  Everywhere([](Tensor a, Tensor b) {
    return quantized_matmul(bad(a), b, "q4_0", {.a_format = "q4_0"});
  }).refuses("a_format is \"q4_0\"", x, bytes);
}

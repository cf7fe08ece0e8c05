// What is packed and folded from constants: when it is shared, when it goes, and how misuse is noticed.
#include <algorithm>
#include <semaphore>

#include "dsl/primitives.hpp"
#include "runtime/io/dlpack.hpp"
#include "runtime/kernel/weights.hpp"
#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

void fill(const Array& array, float value) { std::fill_n(array.data<float>(), array.size(), value); }

Array filled(const Extents& shape, float value) {
  const Array array = Array::empty(shape);
  fill(array, value);
  return array;
}

/// With `w` all of one value, its first element is 64 times that from the packed copy, plus that from a folded value.
Kernel packing_and_folding() {
  return jit("layer", [](Tensor x, Tensor w) { return matmul(x, w) + amax(w); },
             {input("x", {8, 64}), constant("weights", {64, 64})});
}

float first_result(const Kernel& kernel, const Array& w) { return values(kernel(filled({8, 64}, 1), w)[0])[0]; }

/// The first value that a kernel has folded from its arguments, if it still has it.
std::optional<Array> first_fold(const Kernel& kernel, const Everywhere::Arguments& args) {
  std::vector<std::shared_ptr<detail::Weight>> weights;
  for (const KernelArgument& arg : args) weights.push_back(detail::Weight::find(*arg.array));
  return detail::compile_without_packing(kernel, args)->executable->folds().at(0)->find(weights);
}

Kernel joining() {
  return jit("join",
             [](Tensor x, Tensor a, Tensor b) {
               return matmul(x, cat({a, b}), {.transpose_b = true});
             },
             {input("x", {Static, 64}), constant("a", {32, 64}), constant("b", {32, 64})});
}

}  // namespace

TEST_CASE("a store through any array on a constant's memory is seen", "[constants]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = packing_and_folding();
  const Kernel twice = jit("twice", [](Tensor t) { t(all) = t * 2; });
  const Array owner = filled({64, 64}, 1), view = Array::view(owner.data<float>(), {64, 64});
  const Array w = GENERATE(true, false) ? owner : view;
  float expected = 65;
  for (const Array& written : {owner, view, Array::view(owner.data<float>(), {4096}), from_dlpack(to_dlpack(owner))}) {
    CHECK(first_result(kernel, w) == expected);
    twice(written);
    CHECK(first_result(kernel, w) == (expected *= 2));
  }
}

TEST_CASE("a store between a constant's elements leaves it packed", "[constants]") {
  const Array memory = filled({64, 128}, 1);
  const Array w = Array::view(memory.data<float>(), {64, 64}, {128, 1});
  CHECK(first_result(packing_and_folding(), w) == 65);
  const auto before = detail::Weight::find(w);
  jit("twice", [](Tensor t) { t(all) = t * 2; })(Array::view(memory.data<float>() + 64, {64, 64}, {128, 1}));
  CHECK(before != nullptr);
  CHECK(detail::Weight::find(w) == before);
}

TEST_CASE("compile derives nothing that outlasts a queued write", "[constants]") {
  const Kernel kernel = packing_and_folding();
  const Array x = filled({8, 64}, 1), stored = filled({64, 64}, 1);
  const Array alias = Array::view(stored.data<float>(), {64, 64});
  std::binary_semaphore gate(0);
  Stream stream;
  detail::enqueue(stream, [&] { gate.acquire(); });
  const Array returned = jit("make", [](Tensor a) { return a * 7; }).launch(stream, stored)[0];
  jit("triple", [](Tensor t) { t(all) = t * 3; }).launch(stream, stored);
  for (const Array& w : {returned, stored, alias}) kernel.compile(x, w);
  CHECK(detail::Weight::find(returned) == nullptr);
  gate.release();
  stream.synchronize();
  CHECK(first_result(kernel, returned) == 7 * 65);
  CHECK(first_result(kernel, stored) == 3 * 65);
  CHECK(first_result(kernel, alias) == 3 * 65);
}

TEST_CASE("a write by the host takes effect once it is marked", "[constants]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const ScopedOption checked("run_mode", GENERATE("native", "checked"));
  const Kernel kernel = packing_and_folding();
  const Array w = filled({64, 64}, 1);
  CHECK(first_result(kernel, w) == 65);
  fill(w, 2);
  w.mark_changed();
  CHECK(first_result(kernel, w) == 130);
}

TEST_CASE("checked mode and debug_mode name a constant that the host has changed", "[constants][error]") {
  const auto [option, value] =
      GENERATE(table<std::string, std::string>({{"run_mode", "checked"}, {"debug_mode", "on"}}));
  const ScopedOption chosen("backend", GENERATE(from_range(compiling_backends()))), silent("log_level", "off");
  const Kernel kernel = packing_and_folding();
  const Array memory = filled({64, 64}, 1);
  const Array w = GENERATE(true, false) ? memory : Array::view(memory.data<float>(), {64, 64}, {1, 64});
  CHECK(first_result(kernel, w) == 65);
  const ScopedOption watching(option, value);
  CHECK(first_result(kernel, w) == 65);
  memory.data<float>()[4095] = 3;
  CHECK_THROWS_WITH(first_result(kernel, w), mentions("constant weights") && mentions("mark_changed"));
  CHECK(first_result(kernel, w) == 67);
}

TEST_CASE("variants and kernels share a folded value, which goes with any of its weights", "[constants]") {
  const Kernel kernel = joining(), twin = joining();
  const Array a = filled({32, 64}, 1), b = filled({32, 64}, 2), one_row = filled({1, 64}, 1);
  kernel(one_row, a, b);
  const std::optional<Array> joined = first_fold(kernel, {one_row, a, b});
  REQUIRE(joined);
  for (const Kernel& other : {kernel, twin}) {
    const Array x = filled({5, 64}, 1);
    CHECK(values(other(x, a, b)[0])[63] == 128);
    CHECK(first_fold(other, {x, a, b})->raw_data() == joined->raw_data());
  }

  std::weak_ptr<detail::Weight> packed;
  {
    const Array brief = filled({32, 64}, 3);
    CHECK(values(kernel(one_row, a, brief)[0])[63] == 192);
    packed = detail::Weight::find(*first_fold(kernel, {one_row, a, brief}));
    CHECK_FALSE(packed.expired());
  }
  CHECK(packed.expired());
  // The layer that shares its first constant with that one has kept its own.
  CHECK(first_fold(kernel, {one_row, a, b})->raw_data() == joined->raw_data());
}

TEST_CASE("a folded value goes with the last kernel that computes it", "[constants]") {
  const Array x = filled({1, 64}, 1), a = filled({32, 64}, 1), b = filled({32, 64}, 2);
  std::weak_ptr<detail::Weight> packed;
  {
    const Kernel kernel = joining();
    kernel(x, a, b);
    packed = detail::Weight::find(*first_fold(kernel, {x, a, b}));
    CHECK_FALSE(packed.expired());
  }
  CHECK(packed.expired());
}

TEST_CASE("folds that differ in an op, an argument or an option are not shared", "[constants]") {
  const Array x = numbers({0}), a = numbers({1, 2}, f16), b = numbers({3, 4}, f16);
  std::vector<Kernel> alive;
  const auto folded = [&](auto formula) {
    alive.push_back(jit("fold", [=](Tensor x, Tensor a, Tensor b) { return x + formula(a, b); },
                        {input("x", {1}), constant("a", {2}), constant("b", {2})}));
    return values(alive.back()(x, a, b)[0]);
  };
  CHECK(folded([](Tensor a, Tensor b) { return a - b; }) == Floats{-2, -2});
  CHECK(folded([](Tensor a, Tensor b) { return b - a; }) == Floats{2, 2});
  CHECK(folded([](Tensor a, Tensor b) { return b + a; }) == Floats{4, 6});
  CHECK(folded([](Tensor a, Tensor) { return a * 2; }) == Floats{2, 4});
  CHECK(folded([](Tensor a, Tensor) { return a * 3; }) == Floats{3, 6});
  CHECK(folded([](Tensor a, Tensor) { return a(Slice{0, 1}) * 3; }) == Floats{3});
  CHECK(folded([](Tensor a, Tensor) { return a(Slice{1, 2}) * 3; }) == Floats{6});
  const auto lossy = [](Tensor a, Tensor) { return a + 2048 - 2048; };
  CHECK(folded(lossy) == Floats{1, 2});
  const ScopedOption rounding("keep_promoted", false);
  CHECK(folded(lossy) == Floats{0, 2});
}

TEST_CASE("a weight keeps a bounded number of packed layouts", "[constants]") {
  const Array w = filled({1 << 16}, 1);
  for (std::int64_t k = 8; k <= 1024; k *= 2) {
    const Kernel kernel = jit("fold",
                              [=](Tensor x, Tensor flat) {
                                return matmul(x, reshape(flat, {k, -1}));
                              },
                              {input("x", {8, k}), constant("w", {1 << 16})});
    CHECK(values(kernel(filled({8, k}, 1), w)[0]).back() == k);
  }
  CHECK(detail::Weight::find(w)->memory.packed_bytes() < (detail::ConstantMemory::most_layouts + 1) * w.size() * 4);
}

TEST_CASE("a kernel that keeps repacking warns once, and one that serves many layers never", "[constants]") {
  const CapturedStderr log;
  const Kernel kernel = packing_and_folding();
  std::vector<Array> layers;
  for (int layer = 0; layer < 40; ++layer) first_result(kernel, layers.emplace_back(filled({64, 64}, 1)));
  CHECK(log.text().empty());

  for (int call = 0; call < 8; ++call) first_result(kernel, Array::view(layers[0].data<float>(), {64, 64}));
  const std::string warning = log.text();
  CHECK_THAT(warning, mentions("kernel layer keeps repacking its constant weights"));
  for (int call = 0; call < 8; ++call) first_result(kernel, Array::view(layers[0].data<float>(), {64, 64}));
  CHECK(log.text() == warning);
}

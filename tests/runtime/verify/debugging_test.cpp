// Goldens, probes, the options for debugging, and the Catch2 matchers, as a kernel's author uses them.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <tilery/catch2.hpp>

#include "runtime/kernel/case_kernel.hpp"
#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

namespace {

std::string this_line(int offset, Location where = Location::current()) {
  return detail::message("debugging_test.cpp:{}", where.line + offset);
}

const std::string tiled_store_line = this_line(5);
Kernel doubling_in_tiles() {
  const auto body = [](Tensor x, Tensor out) {
    for (Int row : loop(x.shape(0), {.name = "row"})) {
      for (Slice columns : tiles(x.shape(1), 4, {.name = "column"})) {
        out(row, columns) = x(row, columns) * 2;
      }
    }
  };
  return jit("double", body, {input("x", {"m", "n"}), output("out", {"m", "n"})});
}

const std::string shifted_line = this_line(4);
void two_stages(Tensor x, Tensor out) {
  for (Slice rows : tiles(x.shape(0), 2, {.name = "row", .parallel = true})) {
    probe(x(rows), "loaded");
    const Tensor shifted = x(rows) + 1;
    probe(shifted, "shifted", {.offsets = {rows.start, 0}});
    const Tensor doubled = shifted * 2;
    probe(doubled, "doubled", {.offsets = {rows.start, 0}});
    out(rows) = doubled;
  }
}

/// `scale * i + shift` for element i, and one more from `first_wrong` on.
Array line_of(const Extents& shape, float scale, float shift, int first_wrong = 1000) {
  const Array array = counting(shape);
  for (int i = 0; i < array.size(); ++i)
    array.data<float>()[i] = scale * static_cast<float>(i) + shift + (i >= first_wrong ? 1 : 0);
  return array;
}

}  // namespace

TEST_CASE("a golden mismatch names the tile, the loop indices and the store", "[verify][goldens]") {
  const ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const Array x = counting({3, 10}), out = Array::zeros({3, 10}), golden = line_of({3, 10}, 2, 0);
  Kernel kernel = doubling_in_tiles();
  kernel.set_verify_golden_data({std::nullopt, golden});
  kernel(x, out);
  golden.data<float>()[18] = 40;
  golden.data<float>()[29] = 48;
  CHECK_THROWS_WITH(kernel(x, out), mentions("out: 2 of 30 elements are wrong") && mentions("absolute error 10,") &&
                                        mentions("relative error 0.208") && mentions("[1, 8] is 36, expected 40") &&
                                        mentions("only the last tile of dim 1") && mentions(tiled_store_line) &&
                                        mentions("row = 1 to 2, column = 8 (the last iteration)"));

  const nlohmann::json report = nlohmann::json::parse(kernel.verify(x, out).json).at(0);
  CHECK(report["wrong"] == 2);
  CHECK(report["worst"] == nlohmann::json{{"index", {2, 9}}, {"got", 58}, {"expected", 48}});
  CHECK(report["writers"][0]["loops"][1]["first"] == 8);

  Stream stream;
  kernel.launch(stream, x, out);
  CHECK_THROWS_WITH(stream.synchronize(), mentions("does not match its goldens"));
  kernel.set_verify_golden_data({});
  kernel(x, out);
}

TEST_CASE("the last store gets the blame, with offsets from before the launch", "[verify][goldens]") {
  const std::string guilty = this_line(3);
  Kernel kernel = jit("k", [](Tensor slot, Tensor out) {
    out(Slice{0, 3}) = 1;
    out(slot.item()) = 2;
    slot(all) = 0;
  });
  kernel.set_verify_golden_data({std::nullopt, numbers({1, 1, 5, 5})});
  const Report report = kernel.verify(numbers({2}, i32), Array::zeros({4}));
  CHECK_THAT(report.text, mentions(guilty) && mentions("1 written by no store") && !mentions(this_line(-6)));
}

TEST_CASE("goldens for returned tensors name their op, and bad goldens are refused", "[verify][goldens]") {
  Kernel kernel = jit("k", [](Tensor x, Int n) { return x * n; });
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, numbers({0, 3})});
  CHECK_THROWS_WITH(kernel(counting({2}), 2), mentions("result 0: 1 of 2") && mentions("the mul at"));
  CHECK_THROWS_WITH(kernel(counting({3}), 2), mentions("it is f32[3], but its golden is f32[2]"));
  kernel.set_verify_golden_data({std::nullopt, numbers({2})});
  CHECK_THROWS_WITH(kernel(counting({2}), 2), mentions("cannot have a golden"));
  kernel.set_verify_golden_data(std::vector<std::optional<Array>>(4));
  CHECK_THROWS_WITH(kernel(counting({2}), 2), mentions("has 4 goldens"));
}

TEST_CASE("probes come back whole or stacked, and leave the arguments alone", "[verify][probes]") {
  const ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const DType dtype = GENERATE(f32, bf16, i64, u8);
  const Array out = Array::zeros({3, 2}, dtype);
  const Kernel kernel = jit("stages", two_stages);
  const auto seen = kernel.probes(counting({3, 2}, dtype), out);
  CHECK_THAT(seen.at("shifted"), matches(line_of({3, 2}, 1, 1).to(dtype)));
  CHECK(seen.at("loaded").shape() == Extents{2, 2, 2});
  CHECK(values(seen.at("loaded"))[5] == 5);
  CHECK(std::isnan(values(seen.at("loaded"))[6]) == is_float(dtype));
  CHECK(values(out) == Floats(6, 0));
  CHECK(kernel.compile_count() == 1);
}

TEST_CASE("probes record large tensors, branches that ran, and carried values", "[verify][probes]") {
  const Array x = Array::random({300, 400});
  const auto seen = jit("k", [](Tensor t) {
                      probe(t, "large");
                      Tensor total = full({}, 0);
                      for (Int i : loop(10, 13)) {
                        total += i;
                        probe(total, "total");
                        cond(i < 0, [&] { probe(t, "never"); });
                      }
                    }).probes(x);
  CHECK_THAT(seen.at("large"), matches(x));
  CHECK(values(seen.at("total")) == Floats{10, 21, 33});
  CHECK_FALSE(seen.contains("never"));
}

TEST_CASE("the first probe to depart is named, with its op and iteration", "[verify][probes]") {
  const ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const Array x = counting({5, 2}), out = Array::zeros({5, 2});
  Kernel kernel = jit("stages", two_stages);
  kernel.set_probe_golden("shifted", line_of({5, 2}, 1, 1));
  kernel.set_probe_golden("doubled", line_of({5, 2}, 2, 2));
  kernel(x, out);
  kernel.set_probe_golden("shifted", line_of({5, 2}, 1, 1, 8));
  kernel.set_probe_golden("doubled", line_of({5, 2}, 2, 2, 8));
  CHECK_THROWS_WITH(kernel(x, out), mentions("first departs from its goldens at probe \"shifted\"") &&
                                        mentions("the add at") && mentions(shifted_line + ", with row = 4") &&
                                        mentions("only the last tile of dim 0"));
  kernel.set_probe_golden("doubled", line_of({5, 2}, 2, 2, 5));
  CHECK_THROWS_WITH(kernel(x, out), mentions("goldens at probe \"doubled\""));
  kernel.set_probe_golden("shifted", std::nullopt);
  kernel.set_probe_golden("doubled", std::nullopt);
  kernel(x, out);
}

TEST_CASE("bad probes and probe goldens are refused", "[verify][probes]") {
  const Array x = counting({5, 2}), out = Array::zeros({5, 2});
  Kernel kernel = jit("stages", two_stages);
  kernel.set_probe_golden("shifted", counting({5, 3}));
  CHECK_THROWS_WITH(kernel(x, out), mentions("it is f32[5, 2], but its golden is f32[5, 3]"));
  kernel.set_probe_golden("shfited", x);
  CHECK_THROWS_WITH(kernel(x, out), mentions("its probes are [doubled, loaded, shifted]"));
  Everywhere([](Tensor t) { probe(bad(t), "t", {.offsets = {0}}); }).refuses("offsets has 1 entries", x);
  Everywhere([](Tensor t) { probe(bad(t), ""); }).refuses("the name is empty", x);
  Everywhere([](Tensor t, Int n) {
    probe(bad(t), "t", {.offsets = {n, 0}, .print = true});
  }).refuses("offset -1 is negative", x, -1);
}

TEST_CASE("a probe prints on request, also from a saved program, and otherwise costs nothing", "[verify][probes]") {
  const auto with_probe = [](bool print) {
    return jit("k", [print](Tensor x) {
      for (Int i : loop(2, {.name = "i"})) probe(x(i) * 2, "twice", {.print = print});
      return x + 1;
    });
  };
  const Array x = counting({2, 10});
  CHECK(with_probe(false).explain(x).find("mul") == std::string::npos);
  const TempFolder folder;
  with_probe(true).save(folder.path("case"), x);
  const CapturedStderr log;
  kernel_of(detail::load_case(folder.path("case")))(x);
  CHECK_THAT(log.text(), mentions("probe \"twice\": f32[10] at [1, 0]") && mentions("with i = 1") &&
                             mentions("[20, 22, 24, 26, ..., 32, 34, 36, 38]"));
}

TEST_CASE("a probe prints even if the launch fails after it", "[verify][probes]") {
  const Kernel kernel = jit("k", [](Tensor index) {
    probe(index * 2, "index", {.print = true});
    return gather(index, 0, index * 2);
  });
  const CapturedStderr log;
  CHECK_THROWS_WITH(kernel(counting({3}, i32)), mentions("index 4 is out of range"));
  CHECK_THAT(log.text(), mentions("[0, 2, 4]"));
}

TEST_CASE("check_accuracy catches a constant that was changed after it was packed", "[verify][options]") {
  const Array x = Array::random({20, 16}), w = Array::random({16, 32}, f32, {.seed = 1});
  const Kernel kernel = jit("project", [](Tensor a, Tensor b) { return softmax(matmul(a, b * 2)); },
                            {input("x", {Dynamic, 16}), constant("w", {16, 32})});
  kernel(x, w);
  const ScopedOption check("check_accuracy", true);
  kernel(x, w);
  w.data<float>()[3] += 0.01F;
  CHECK_THROWS_WITH(kernel(x, w), mentions("differs from the interpreter") && mentions("the softmax at"));
  CHECK_THAT(kernel, !verifies_on(x, w));
  CHECK(kernel.compile_count() == 1);
}

#ifndef TILERY_SANITIZED  // It takes large products to widen the bounds.
TEST_CASE("where the bounds are too wide to tell, check_accuracy warns of a far result", "[verify][options]") {
  const Array x = Array::random({4, 256}), w = Array::random({256, 256}, f32, {.seed = 1, .low = -0.1, .high = 0.1});
  const auto layers = [](Tensor a, Tensor b) {
    for ([[maybe_unused]] Int layer : loop(8)) a = matmul(a, b * 1.1);
    return a;
  };
  const Kernel kernel = jit("deep", layers, {input("x", {4, 256}), constant("w", {256, 256})});
  const CapturedStderr log;
  CHECK_THAT(kernel, verifies_on(x, w));
  CHECK(log.text().empty());
  std::fill_n(w.data<float>(), 256, 0.1F);
  CHECK_THAT(kernel, verifies_on(x, w));
  CHECK_THAT(log.text(), mentions("is far from the interpreter"));
}
#endif

TEST_CASE("debug_mode waits, and logs arguments, steps and the origin of a NaN", "[verify][options]") {
  const std::string root_line = this_line(2);
  Kernel kernel = jit("roots", [](Tensor x, Int n) {
    const Tensor root = sqrt(x - n);
    return root + 1 / x;
  });
  const Array x = counting({4});
  const CapturedStderr log;
  kernel(x, 1);
  CHECK(log.text().empty());
  kernel.set_option("debug_mode", true);
  Stream stream;
  kernel.launch(stream, x, 1);
  CHECK_THAT(log.text(), mentions("arg0: f32[4], from 0 to 3") && mentions("arg1: 1") && mentions("sqrt") &&
                             mentions("with 1 NaN") && mentions("the first NaN comes from the sqrt at") &&
                             mentions(root_line) && mentions("the first infinity comes from the div"));
}

TEST_CASE("verify_passes interprets the program after each pass", "[verify][options]") {
  const ScopedOption verify("verify_passes", true), level("log_level", "info");
  const Array x = counting({3, 10}), out = Array::zeros({3, 10});
  const CapturedStderr log;
  doubling_in_tiles()(x, out);
  CHECK_THAT(log.text(), mentions("after the pass simplify gives the same result"));
  CHECK_THAT(out, matches(line_of({3, 10}, 2, 0)));
}

TEST_CASE("dump_repro writes one case for each variant, which runs by itself", "[verify][options]") {
  const TempFolder folder;
  const Kernel kernel = jit("../bump", [](Tensor x) { x(all) += 1; });
  const Array x = counting({3});
  kernel(x);
  {
    const ScopedOption dump("dump_repro", folder.path("dumps"));
    kernel(x);
    kernel(x);
    kernel.compile(counting({4}));
  }
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path("dumps")), {}) == 2);
  const detail::Case loaded = detail::load_case(folder.path("dumps/___bump_0"));
  kernel_of(loaded)(loaded.arguments);
  CHECK(values(*loaded.arguments[0].array) == Floats{2, 3, 4});
  CHECK(values(loaded.outputs.at(0).golden.value()) == Floats{2, 3, 4});

  const ScopedOption blocked("dump_repro", folder.path("dumps/___bump_0/program.json"));
  CHECK_THROWS_WITH(kernel(x), mentions("dump_repro: cannot create a folder"));
  CHECK_THROWS_WITH(kernel(x), mentions("dump_repro: cannot create a folder"));
}

TEST_CASE("a dumped case keeps the kernel's own goldens, so that it fails as the launch did", "[verify][options]") {
  const TempFolder folder;
  Kernel kernel = doubling_in_tiles();
  kernel.set_option("dump_repro", folder.path());
  const Array golden = line_of({1, 2}, 5, 0);
  kernel.set_verify_golden_data({std::nullopt, golden}, {.atol = 0.5});
  CHECK_THROWS_WITH(kernel(counting({1, 2}), counting({1, 2})), mentions("is 2, expected 5"));
  const detail::Case loaded = detail::load_case(folder.path("double_0"));
  CHECK_THAT(loaded.outputs.at(0).golden.value(), matches(golden));
  CHECK(loaded.outputs.at(0).tolerance.atol == 0.5);
}

TEST_CASE("check_accuracy allows what the rewrite of attention may change", "[verify][options]") {
  const auto attend = [](Tensor x, Tensor mask, Tensor wq, Tensor wk, Tensor wv, Tensor bias) {
    const auto heads = [&](const Tensor& w, const Extents& order) {
      return permute(reshape(matmul(x, w) + bias, {1, 6, 2, 4}), order);
    };
    const Tensor weights = softmax(matmul(heads(wq, {0, 2, 1, 3}), heads(wk, {0, 2, 3, 1})) + mask);
    return reshape(permute(matmul(weights, heads(wv, {0, 2, 1, 3})), {0, 2, 1, 3}), {1, 6, 8});
  };
  Kernel kernel = jit("attend", attend,
                      {input("x", {1, 6, 8}), input("mask", {6, 6}), constant("wq", {8, 8}), constant("wk", {8, 8}),
                       constant("wv", {8, 8}), constant("bias", {8})});
  kernel.set_option("keep_promoted", false);
  kernel.set_option("verify_passes", true);
  const Array mask = Array::zeros({6, 6});
  std::fill_n(mask.data<float>(), 6, -HUGE_VALF);
  const auto random = [](const Extents& shape, int seed) { return Array::random(shape, f16, {.seed = seed}); };
  const std::vector<Array> args = {random({1, 6, 8}, 0), mask.to(f16),      random({8, 8}, 1),
                                   random({8, 8}, 2),    random({8, 8}, 3), random({8}, 4)};
  CHECK(values(kernel(args)[0])[0] == 0);
  CHECK(kernel.verify(args).text == "");
}

TEST_CASE("a matcher that fails shows the report", "[verify][catch2]") {
  const auto matcher = matches(numbers({1, 2}), {.atol = 0.25});
  CHECK(matcher.match(numbers({1, 2.25})));
  CHECK_FALSE(matcher.match(numbers({1, 2.5})));
  CHECK_THAT(matcher.describe(), mentions("[1] is 2.5, expected 2"));
}

// run_mode = "checked", as a kernel's author uses it.
#include <cmath>
#include <tilery/tilery.hpp>

#include "runtime/checked/strict_device.hpp"
#include "runtime/kernel/inspection.hpp"
#include "runtime/kernel/variant.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

namespace {

struct Checked {
  ScopedOption mode{"run_mode", "checked"};
};

const Signature vectors = {input("x", {"n"}), output("out", {"m"})};

std::string line_here(int offset, Location where = Location::current()) {
  return detail::to_text(Location{where.file, where.line + offset});
}

Array indices(const Floats& entries) { return numbers(entries, i32); }

/// What a matmul under this hint is refused with, or "".
std::string cube_verdict(const Extents& tile, DType dtype = f16, bool has_bias = false, bool transposed = false) {
  const Kernel kernel = jit("k", [&](Tensor x, Tensor bias) {
    set_cube_tile_shapes({tile[0], tile[1]}, {tile[2], tile[3]}, {tile[4], tile[5]});
    return matmul(x, x, {.bias = has_bias ? std::optional(bias) : std::nullopt, .transpose_a = transposed});
  });
  try {
    kernel(counting({2, 2}, dtype), counting({2}, dtype == i8 ? i32 : dtype));
    return "";
  } catch (const Error& error) {
    const std::string product_line = line_here(-6), hint_line = line_here(-7);
    CHECK_THAT(error.what(), mentions(product_line + ": matmul under set_cube_tile_shapes") && mentions(hint_line));
    return error.what();
  }
}

}  // namespace

TEST_CASE_METHOD(Checked, "a read of scratch or of an output before its store is reported", "[checked][unwritten]") {
  const Array x = counting({6}), out = counting({6});
  Everywhere([](Tensor in) {
    const Tensor scratch = empty({2, 6}, f32);
    scratch(0) = in;
    scratch(1, Slice{0, 4}) = 1;
    return bad(scratch) + 1;
  }).refuses("read of memory never written: element [1, 4] of the scratch tensor made at " + line_here(-4), x);
  Everywhere([](Tensor in, Tensor t) { t(all) += bad(in); })
      .with(vectors)
      .refuses("never written: out[0], which the add", x, out);
  Everywhere([](Tensor in, Tensor t) {
    t(0) = 0;
    for (Int i : loop(1, 6, {.name = "i"})) t(i) = in(i) + bad(t)(i / 2 * 2);
  })
      .with(vectors)
      .refuses("out[2] (i = 2)", x, out);
  Everywhere([](Tensor t) { t(all) = bad(empty({6}, f32)); }).refuses("which the store", out);
  Everywhere([] { return bad(empty({3}, i8)); }).refuses("which the kernel returns");
}

TEST_CASE_METHOD(Checked, "scratch in a loop forgets the iteration before", "[checked][unwritten]") {
  Everywhere([](Tensor t) {
    for (Int i : loop(3, {.name = "i"})) {
      const Tensor scratch = empty({1}, f32);
      cond(i == 0, [&] { scratch(0) = 5; });
      t(i) = bad(scratch)(0);
    }
  }).refuses("(i = 1)", counting({3}));
}

TEST_CASE_METHOD(Checked, "an unwritten index is named, not the failure that it causes", "[checked][unwritten]") {
  Everywhere([](Tensor x) { return x(bad(empty({}, i64)).item()); }).refuses("which the item()", counting({3}));
  Everywhere([](Tensor x) { return gather(bad(x), 0, empty({2}, i32)); }).refuses("which the gather", counting({3}));
}

TEST_CASE_METHOD(Checked, "unwritten elements may be moved past, but not used", "[checked][unwritten]") {
  const auto half_written = [](const Tensor& x) {
    const Tensor scratch = empty({2, 3}, f32);
    scratch(0) = x;
    return scratch;
  };
  const Array x = counting({3});
  Everywhere cut([&](Tensor in, Int n) { return narrow(reshape(bad(half_written(in)), {6}), 0, 1, n) + 1; });
  CHECK(cut.gives(x, 2) == Floats{2, 3});
  cut.refuses("element [1, 0]", x, 3);
  Everywhere pick(
      [&](Tensor in, Tensor index) { return index_select(transpose(bad(half_written(in)), 0, 1), 1, index); });
  CHECK(pick.gives(x, indices({0})) == Floats{0, 1, 2});
  pick.refuses("element [1, 0]", x, indices({0, 1}));

  Everywhere place([](Tensor in, Tensor index, Tensor out) {
    for (Slice part : tiles(3, 2)) out(all) = index_copy(out, 0, index(part), bad(in)(part));
  });
  place.with({input("x", {3}), input("index", {3}), output("out", {3})});
  const Array out = Array::zeros({3});
  place(x, indices({2, 0, 1}), out);
  CHECK(values(out) == Floats{1, 2, 0});
  place.refuses("1 of the 3 elements of out, first out[1]", x, indices({2, 0, 0}), out);
}

TEST_CASE_METHOD(Checked, "a carried tensor may start unwritten if the first iteration replaces it",
                 "[checked][unwritten]") {
  Everywhere total([](Tensor x, Int first) {
    Tensor sum = empty({}, f32);
    for (Int i : loop(bad(3)))
      cond(
          i == first, [&] { sum = x(i) + 0; }, [&] { sum = sum + x(i); });
    return sum;
  });
  CHECK(total.gives(counting({3}), 0) == Floats{3});
  total.refuses("which the add at " + line_here(-4), counting({3}), 1);
}

TEST_CASE_METHOD(Checked, "an output must be written all over, and an inout need not", "[checked][outputs]") {
  Everywhere forgets_tail([](Tensor x, Tensor out) {
    for (Int i : loop(x.shape(0) / 4)) out(Slice{i * 4, i * 4 + 4}) = bad(x)(Slice{i * 4, i * 4 + 4});
  });
  const Array out = counting({10}), strided = detail::restrided(counting({20}), 19, {10}, {-2});
  forgets_tail(counting({10}), out);
  CHECK(values(out)[9] == 9);
  forgets_tail.with(vectors)(counting({8}), counting({8}));
  forgets_tail(counting({0}), counting({0}));
  for (const Array& target : {out, strided}) {
    forgets_tail.refuses("output never written: 2 of the 10 elements of out, first out[8]", counting({10}), target);
    CHECK(std::isnan(values(target)[9]));
  }
  forgets_tail.refuses("3 of the 3 elements", counting({3}), counting({3}));
}

TEST_CASE_METHOD(Checked, "iterations of a parallel loop that share an element race", "[checked][races]") {
  Everywhere scatter_rows([](Tensor slot, Tensor out) {
    for (Int i : loop(slot.shape(0), {.name = "i", .parallel = true})) out(slot(i).item()) = bad(i);
  });
  scatter_rows(indices({2, 0, 1}), counting({3, 2}));
  const std::string line = line_here(-3);
  scatter_rows.refuses("race on arg1[2, 0] between two iterations of the parallel loop at " + line +
                           ": this line writes it (i = 2), and " + line + " writes it (i = 0)",
                       indices({2, 0, 2}), counting({3, 2}));

  Everywhere shift([](Tensor x, Int by) {
    for (Int i : loop(2, 6, {.name = "i", .parallel = true})) x(i) = bad(x)(i + by) + 1;
  });
  shift(counting({12}), 0);
  shift(counting({12}), 4);
  shift.refuses("this line reads it (i = 3), and " + line_here(-4) + " writes it (i = 2)", counting({12}), -1);
  shift.refuses("this line writes it (i = 5), and " + line_here(-5) + " reads it (i = 2)", counting({12}), 3);
}

TEST_CASE_METHOD(Checked, "a race is between iterations of one run of one loop", "[checked][races]") {
  Everywhere nested([](Tensor x, Int outer_step, Int inner_step) {
    for ([[maybe_unused]] Int round : loop(2)) {
      for (Int i : loop(2, {.parallel = true})) {
        const Tensor own = empty({}, f32);
        own(all) = x(9);
        for (Int j : loop(3, {.parallel = true})) x(i * outer_step + j * inner_step) += bad(own);
        x(i * outer_step) *= 2;
      }
    }
  });
  nested(counting({10}), 3, 1);
  nested(counting({10}), 1, 2);
  nested.refuses("race on arg0[2] between two iterations of the parallel loop at " + line_here(-10), counting({10}), 2,
                 1);
  nested.refuses("race on arg0[0] between two iterations of the parallel loop at " + line_here(-9), counting({10}), 3,
                 0);
  // Each iteration reads x[9], so the last one's own read must not hide that of the first.
  nested.refuses("reads it", counting({10}), 7, 1);
}

TEST_CASE_METHOD(Checked, "tiles race only where their boxes meet", "[checked][races]") {
  Everywhere columns([](Tensor x, Int width) {
    for (Int i : loop(3, {.parallel = true})) x(all, Slice{1, 3}, Slice{i * 20, i * 20 + width}) = bad(i);
  });
  columns(counting({2, 4, 60}), 20);
  columns.refuses("race on arg0[0, 1, 20]", counting({2, 4, 60}), 21);
}

TEST_CASE_METHOD(Checked, "a kernel's own errors stay as they are, and so do its results and probes", "[checked]") {
  Everywhere([](Tensor x, Tensor at) {
    return bad(x)(at.item());
  }).refuses("index 3 is out of range", counting({3}), indices({3}));
  Everywhere([](Tensor x) { return gather(bad(x), 0, x + 1); }).refuses("index 3 is out of range", counting({3}, i32));

  const Kernel kernel = jit(
      "k",
      [](Tensor x, Tensor out) {
        for (Slice part : tiles(5, 2, {.parallel = true})) {
          probe(x(part), "seen", {.offsets = {part.start}});
          out(part) = x(part) * 2;
        }
      },
      vectors);
  const Array x = counting({5}), out = counting({5});
  CHECK(values(kernel.probes(x, out).at("seen")) == values(x));
  CHECK(kernel.verify(x, out).passed);
  const ScopedOption native("run_mode", "native");
  kernel(x, counting({5}));
  CHECK(kernel.compile_count() == 1);
}

TEST_CASE("a step that reaches outside its buffer does not start", "[checked][bounds]") {
  const std::vector<KernelArgument> args = {counting({4}), Array::zeros({4})};
  const Kernel kernel = jit("k", [](Tensor x, Tensor out) { out(all) = x + 1; });
  const std::string line = line_here(-1);
  const auto variant = detail::compile_without_packing(kernel, args);
  // As a wrong plan would, this one takes arrays for longer than they are.
  const std::vector<KernelArgument> shorter = {args[0], detail::narrowed(*args[1].array, 0, 0, 3)};
  detail::Steering steering;
  detail::StrictDevice device(variant->executable->plan(), steering);
  const detail::Launch launch(Device(), 1);
  CHECK_THROWS_WITH(variant->executable->run(shorter, {}, launch.core(), &device),
                    line + ": access out of bounds: the compiled step reaches bytes [0, 16) of arg1, which has 12");
  CHECK(values(*args[1].array) == Floats(4, 0));
}

TEST_CASE_METHOD(Checked, "ascend910b holds cube hints to its buffers and alignment", "[checked][profile]") {
  CHECK(cube_verdict({1, 4099, 7, 4099, 1 << 30, 1 << 30}).empty());
  const ScopedOption profile("device_profile", "ascend910b");
  CHECK(cube_verdict({128, 256, 256, 512, 128, 256}).empty());
  CHECK(cube_verdict({128, 128, 64, 64, 256, 256}, f32, true).empty());
  CHECK(cube_verdict({3, 6, 32, 32, 512, 512}, i8).empty());
  CHECK_THAT(cube_verdict({129, 129, 256, 256, 16, 16}),
             mentions("L0A has a capacity of 65536 bytes, but needs 73728"));
  CHECK_THAT(cube_verdict({16, 16, 256, 256, 128, 128}, f32),
             mentions("L0B has a capacity of 65536 bytes, but needs 131072"));
  CHECK_THAT(cube_verdict({256, 256, 16, 16, 144, 144}),
             mentions("L0C has a capacity of 131072 bytes, but needs 147456"));
  CHECK_THAT(cube_verdict({1, 1, 32, 32, 1056, 1056}, i8), mentions("L0C") && mentions("32 x 1056 of i32"));
  CHECK_THAT(cube_verdict({128, 384, 256, 512, 128, 256}),
             mentions("L1 has a capacity of 524288 bytes, but needs 655360"));
  CHECK_THAT(cube_verdict({16, 16, 16, 16, 272, 272}, f16, true), mentions("bias table has a capacity of 1024 bytes"));
  CHECK_THAT(cube_verdict({16, 16, 32, 48, 16, 16}), mentions("outer k must be a multiple of inner k"));
  CHECK_THAT(cube_verdict({16, 16, 8, 8, 16, 16}, f32), mentions("inner k must be a multiple of 16 elements"));
  CHECK_THAT(cube_verdict({16, 16, 32, 32, 16, 16}, i8), mentions("inner n must be a multiple of 32 bytes"));
  CHECK_THAT(cube_verdict({8, 8, 16, 16, 16, 16}, f16, false, true),
             mentions("inner m must be a multiple of 32 bytes"));
  CHECK(cube_verdict({8, 8, 16, 16, 16, 16}, f32, false, true).empty());
  const ScopedOption native("run_mode", "native");
  CHECK(cube_verdict({129, 129, 256, 256, 16, 16}).empty());
}

TEST_CASE_METHOD(Checked, "ascend910b holds vector hints to its unified buffer and alignment", "[checked][profile]") {
  const ScopedOption profile("device_profile", "ascend910b");
  const auto adding = [](int rows, int columns) {
    return Everywhere([=](Tensor x) {
      set_vec_tile_shapes({rows, columns, 5});
      return x + bad(x * 2);
    });
  };
  const Array x = counting({3, 5});
  adding(128, 128)(x);
  adding(129, 128).only_static()(x);
  adding(129, 128).with({input("x", {"m", "n"})}).refuses("UB has a capacity of 196608 bytes, but needs 198144", x);
  adding(1, 12).refuses("must be a multiple of 32 bytes", x);
  adding(1, 8).refuses("8 elements of f16 are 16 bytes", x.to(f16));
}

TEST_CASE_METHOD(Checked, "a slice of one element that is clipped away must not swallow a store", "[checked][clip]") {
  const Array cache = counting({4, 3}), row = counting({3});
  Everywhere append([](Tensor t, Tensor x, Int pos) { t(Slice{pos, pos + 1}) = bad(x); });
  append(cache, row, 3);
  append.refuses("store of nothing: the slice of one element at 4 is clipped away, in dim 0", cache, row, 4);
  Everywhere([](Tensor t, Int pos) {
    const Tensor front = t(all, Slice{0, 2});
    view(front, {4, 1}, {0, pos}) = bad(1);
  }).refuses("at 2 is clipped away, in dim 1", cache, 2);
  Everywhere([](Tensor t) {
    for (Int i : loop(5, {.name = "i"})) t(Slice{i, i + 1})(all, 0) = bad(0);
  }).refuses("(i = 4)", cache);

  Everywhere([](Tensor t, Tensor x, Int end) {
    t(Slice{end, 4}) = x;
    t(Slice{end, end + 2}) = 0;
    t(Slice{end, min(end + 1, 4)}) = x;
    t(Slice{end, end + 1}) = t(Slice{end, end + 1}) * 2;
  })(cache, row, 4);
  const ScopedOption native("run_mode", "native");
  append(cache, row, 4);
}

TEST_CASE_METHOD(Checked, "with a profile, the ops without a hint are counted once", "[checked][profile]") {
  const auto log_of = [](const std::string& device, bool hints_all) {
    const ScopedOption profile("device_profile", device);
    const Kernel kernel = jit("k", [=](Tensor x) {
      if (hints_all) set_cube_tile_shapes({16, 16}, {16, 16}, {16, 16});
      const Tensor y = matmul(matmul(x, x), x);
      set_vec_tile_shapes({8, 8});
      return y + 1;
    });
    const CapturedStderr log;
    for (int launch = 0; launch < 2; ++launch) kernel(counting({2, 2}));
    return log.text();
  };
  const std::string log = log_of("ascend910b", false), first = line_here(-8);
  CHECK_THAT(log, mentions(first + ": 2 of the 3 ops of kernel k") && mentions("not checked against ascend910b"));
  CHECK(std::ranges::count(log, '\n') == 1);
  CHECK(log_of("ascend910b", true) == "");
  CHECK(log_of("host", false) == "");
}

TEST_CASE_METHOD(Checked, "a profile may be a file of the user's", "[checked][profile]") {
  const TempFolder folder;
  const ScopedOption profile("device_profile", folder.path("npu.json"));
  const auto verdict = [&](const std::string& text) {
    folder.write("npu.json", text);
    return cube_verdict({4, 4, 8, 8, 8, 8}, f32);
  };
  const Kernel kernel = jit("k", [] { return full({}, 1); });
  CHECK_THROWS_WITH(kernel(), mentions("no such file") && mentions("ascend910b, host, or the path"));
  CHECK(verdict(R"({"version": 1, "name": "npu", "rules": {"cube_inner_elements": 8}})").empty());
  CHECK_THAT(verdict(R"({"version": 1, "name": "npu", "rules": {"cube_padding": {"value": 8, "source": "a manual"}},
                         "buffers": [{"name": "SRAM", "bytes": 511, "holds": ["inner_a", "inner_b"]}]})"),
             mentions("does not fit npu: SRAM has a capacity of 511 bytes, but needs 512"));

  const std::string start = R"({"version": 1, "name": "npu", )";
  const std::pair<std::string, std::string> bad_files[] = {
      {"{", "line 1"},
      {R"({"name": "npu"})", "version"},
      {R"({"version": 2, "novelty": 1})", "has version 2, but this Tilery reads version 1"},
      {start + R"("bufers": []})", "bufers"},
      {start + R"("rules": {"cube_padding": 0}})", "cube_padding is 0, but must be positive"},
      {start + R"("rules": {"vector_row_bytes": 2.5}})", "vector_row_bytes"},
      {start + R"("buffers": [{"name": "A", "bytes": 1, "holds": ["a"]}]})", "the parts are inner_a, inner_b"}};
  for (const auto& [text, cause] : bad_files) {
    folder.write("npu.json", text);
    CHECK_THROWS_WITH(kernel(), mentions("device profile " + folder.path("npu.json")) && mentions(cause));
  }
}

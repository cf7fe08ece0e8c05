// What the passes and the tools owe to an op with an effect. The op here adds 1 to its operand, and notes each run.
#include <thread>

#include "dsl/control.hpp"
#include "dsl/inference.hpp"
#include "dsl/primitives.hpp"
#include "dsl/structure.hpp"
#include "jit/step/effect.hpp"
#include "runtime/tune/autotune.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;

namespace {

struct Notes {
  Floats firsts{};  ///< The first element of each operand.
  int checks = 0;
  std::string error{};
  std::thread::id launcher = std::this_thread::get_id();
  bool left_the_launcher = false;
} notes;

constexpr detail::Effect noting{
    .run =
        [](const detail::EffectCall& call) {
          const auto* x = reinterpret_cast<const float*>(call.operands[0].data);
          notes.firsts.push_back(x[0]);
          notes.left_the_launcher |= std::this_thread::get_id() != notes.launcher;
          std::transform(x, x + call.operands[0].size(), reinterpret_cast<float*>(call.operands[1].data),
                         [](float value) { return value + 1; });
        },
    .check = [](const detail::EffectCall& /*call*/) { ++notes.checks; },
    .abandon = [](const detail::Node& /*node*/, std::string_view error) { notes.error = error; }};

constexpr detail::OpSignature note_op{
    .name = "note",
    .kind = detail::OpKind::collective,
    .parameters = detail::x_parameter,
    .infer = [](detail::Inference& call) { call.result(f32, call.value("x").extents); },
    .effect = &noting};

Tensor note(const TensorOperand& x) { return detail::apply(note_op, {x}); }

/// Launches on every back end, natively and checked.
template <class... Args>
void check_notes(const Floats& expected, const Kernel& kernel, const Args&... args) {
  for (const std::string& backend : backend_names()) {
    for (const bool is_checked : {false, true}) {
      CAPTURE(backend, is_checked);
      const ScopedOption on_backend("backend", backend), in_mode("run_mode", is_checked ? "checked" : "native");
      notes = {};
      kernel(args...);
      CHECK(notes.firsts == expected);
      CHECK(notes.checks == (is_checked ? std::ssize(expected) : 0));
      CHECK(!notes.left_the_launcher);
    }
  }
}

}  // namespace

TEST_CASE("an effect is not dropped, shared or folded") {
  const auto function = [](Tensor x, Tensor w) {
    note(x);
    note(x);
    cond(x.shape(0) > 0, [&] { note(w * 3); });
    return note(w * 3) * 2;
  };
  check_notes({0, 0, 6, 6}, jit("k", function, {input("x", {Dynamic}), constant("w", {1})}), counting({4}),
              numbers({2}));
}

TEST_CASE("an effect sees its operand in row-major order") {
  const auto function = [](Tensor x) { return note(transpose(x, 0, 1)) + note(expand(x(1, 0), {3, 2})); };
  CHECK(Everywhere(function).only_static().gives(counting({2, 3})) == Floats{5, 8, 6, 9, 7, 10});
}

TEST_CASE("a loop with an effect runs in order, and may not be declared parallel") {
  const auto rows = [](bool parallel) {
    const auto function = [=](Tensor x, Tensor y) {
      for (Int i : loop(4, {.parallel = parallel})) {
        for (Slice part : tiles(1 << 16, 1 << 15)) y(i, part) = exp(-note(x(i, part)));
      }
    };
    return jit("k", function);
  };
  const Array x = counting({4, 1 << 16}), y = Array::empty(x.shape());
  Floats firsts;
  for (int part = 0; part < 8; ++part) firsts.push_back(static_cast<float>(part << 15));
  check_notes(firsts, rows(false), x, y);
  CHECK_THAT(rows(false).explain(x, y), mentions("serial because the note at"));
  CHECK_THROWS_WITH(rows(true)(x, y), mentions("note must run in the order of the program, but the loop at"));
}

TEST_CASE("a super kernel keeps its effects in order") {
  const auto function = [](Tensor x) {
    const SuperKernel scope("scope");
    // The second effect waits for nothing, and the last product for neither.
    return std::vector{note(matmul(x, x) * 0 + 7), note(x), matmul(x, x, {.transpose_b = true})};
  };
  check_notes({7, 0}, jit("k", function), counting({128, 128}));
}

TEST_CASE("checked mode does not repeat an effect to learn which elements an index picks") {
  const auto function = [](Tensor x) {
    const Tensor half_written = empty({4}, f32);
    half_written(Slice{2, 4}) = x;
    return index_select(half_written, 0, cast(note(x), i64));
  };
  const Kernel kernel = jit("k", function);
  check_notes({1}, kernel, numbers({1, 2}));
  const ScopedOption checked("run_mode", "checked");
  CHECK_THROWS_WITH(kernel(numbers({0, 2})), mentions("never written"));
}

TEST_CASE("the tools that would repeat an effect refuse it") {
  const Kernel kernel = jit("k", [](Tensor x) { return note(x); });
  const Array x = counting({4});
  notes = {};
  CHECK_THROWS_WITH(kernel.verify(x), mentions("note has an effect, which check_accuracy would repeat"));
  CHECK_THROWS_WITH(kernel.probes(x), mentions("which a probe would repeat"));
  CHECK_THROWS_WITH(kernel.save(TempFolder().path(), x), mentions("which a saved case would repeat"));
  CHECK_THROWS_WITH(autotune(kernel, {x}), mentions("which autotune would repeat"));
  const ScopedOption option("verify_passes", true);
  CHECK_THROWS_WITH(kernel(x), mentions("which verify_passes would repeat"));
  CHECK(notes.firsts.empty());
}

TEST_CASE("a report on goldens does not repeat an effect") {
  Kernel kernel = jit("k", [](Tensor x, Tensor y) { y(all) = note(x); });
  kernel.set_verify_golden_data({{}, numbers({1, 3})});
  notes = {};
  CHECK_THROWS_WITH(kernel(counting({2}), counting({2})), mentions("does not match its goldens"));
  CHECK(notes.firsts == Floats{0});
}

TEST_CASE("an effect learns of the failure of its launch") {
  const auto function = [](Tensor x, Tensor y, Tensor index) { return note(index_select(x + y, 0, index)); };
  const Kernel kernel = jit("k", function, {input("x", {Dynamic}), input("y", {Dynamic}), input("index")});
  notes = {};
  CHECK_THROWS(kernel(counting({4}), counting({4}), numbers({9}, i64)));
  CHECK_THAT(notes.error, mentions("index_select"));
  CHECK_THROWS(kernel(counting({4}), counting({3}), numbers({0}, i64)));
  CHECK_THAT(notes.error, mentions("add"));
}

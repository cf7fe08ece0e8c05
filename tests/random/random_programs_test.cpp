#include <set>
#include <string>

#include "dsl/reductions.hpp"
#include "dsl/structure.hpp"
#include "jit/backends/targets.hpp"
#include "jit/compile.hpp"
#include "jit/explain/explain.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/op_table.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/verify/mismatch.hpp"
#include "tests/random/trial.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using namespace tilery::fuzz;

namespace {

#ifdef TILERY_SANITIZED
constexpr int program_count = 60;
#else
constexpr int program_count = 1000;
#endif

std::set<std::string_view> ops_in(const Script& script) {
  std::set<std::string_view> names;
  try {
    const detail::Graph graph = trace_script(script);
    detail::for_each_node(graph.body, [&](const detail::Node& node) { names.insert(node.op->name); });
  } catch (const Error&) {
    return {};
  }
  return names;
}

}  // namespace

TEST_CASE("random programs stay within the oracle's bounds on every back end", "[random]") {
  int passed = 0;
  double tightness = 0;
  for (int seed = 0; seed < program_count; ++seed) {
    const Verdict verdict = try_script(random_script(seed));
    INFO("to shrink it, run: random_programs --count 1 --seed " << seed << '\n'
                                                                << verdict.backend << ' ' << verdict.text);
    REQUIRE_FALSE(verdict.is_failure());
    passed += verdict.kind == Verdict::Kind::passed ? 1 : 0;
    tightness += verdict.tightness;
  }
  // Programs that are refused, or whose bounds are wide, would test nothing.
  CHECK(passed > program_count * 0.9);
  CHECK(tightness > program_count * 0.8);
}

#ifndef TILERY_SANITIZED
TEST_CASE("random programs use every primitive op", "[random]") {
  std::set<std::string_view> missing = {"loop", "cond", "item", "empty", "store", "window"};
  for (const detail::OpSignature* op : detail::all_ops()) {
    if (op->kind != detail::OpKind::library && op->kind != detail::OpKind::structure) missing.insert(op->name);
  }
  for (int seed = 0; seed < 3000 && !missing.empty(); ++seed) {
    for (const std::string_view name : ops_in(random_script(seed))) missing.erase(name);
  }
  CHECK(detail::message("{}", std::vector(missing.begin(), missing.end())) == "[]");
}

TEST_CASE("random programs have loops that run in batches, of each kind", "[random]") {
  // Each must come up three times.
  std::multiset<std::string> missing;
  for (int copy = 0; copy < 3; ++copy) {
    missing.insert({"each step runs a batch", "all iterations as a batch", "in each iteration",
                    "one loop over the iterations", "extents and checks agree"});
  }
  for (int seed = 0; seed < program_count && !missing.empty(); ++seed) {
    if (!ops_in(random_script(seed)).contains("loop")) continue;
    const detail::CompileOptions options{.target = &detail::target_named("auto")};
    const std::string text = detail::explain(detail::compile(trace_script(random_script(seed)), {}, options).plan);
    for (const std::string& kind : std::set(missing.begin(), missing.end())) {
      if (text.find(kind) != std::string::npos) missing.erase(missing.find(kind));
    }
  }
  CHECK(detail::message("{}", std::vector(missing.begin(), missing.end())) == "[]");
}
#endif

TEST_CASE("shrinking leaves only what a failure needs", "[random]") {
  const auto fails = [](const Script& script) {
    const std::set<std::string_view> names = ops_in(script);
    return names.contains("loop") && names.contains("matmul");
  };
  int seed = 0;
  while (count_moves(random_script(seed).root) < 12 || !fails(random_script(seed))) ++seed;
  const Script small = shrink(random_script(seed), fails);
  CHECK(fails(small));
  CHECK(count_moves(small.root) <= 2);
  CHECK(small.options.empty());
}

TEST_CASE("a saved random program loads, and matches its goldens", "[random]") {
  for (int seed = 0; seed < program_count / 10; ++seed) {
    CAPTURE(seed);
    const Script script = random_script(seed);
    if (try_script(script).kind != Verdict::Kind::passed) continue;
    const TempFolder folder;
    save_script(script, "interpreter", folder.path());
    const detail::Case saved = detail::load_case(folder.path());
    const std::vector<Array> returned = kernel_of(saved)(saved.arguments);
    for (const detail::CaseOutput& output : saved.outputs) {
      const auto mismatch =
          detail::find_mismatch(output.name, saved.result(output, returned), output.golden.value(), {});
      CHECK((mismatch ? to_text(*mismatch) : "").empty());
    }
  }
}

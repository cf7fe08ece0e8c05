#include "jit/plan/box_index.hpp"

#include <algorithm>
#include <random>

#include "dsl/builder.hpp"
#include "tests/support/catch.hpp"

using namespace tilery::detail;

TEST_CASE("the index of boxes finds what a comparison with each box finds", "[plan]") {
  const bool is_dynamic = GENERATE(false, true), is_shuffled = GENERATE(false, true);
  Graph graph;
  Builder builder(graph);
  ExprPool& exprs = graph.exprs;
  const Expr unit = is_dynamic ? exprs.symbol("n", {.low = 0}) : exprs.constant(1);
  const auto units = [&](auto count) { return exprs.mul(unit, exprs.constant(static_cast<std::int64_t>(count))); };
  const ValueId memory = graph.add({.extents = {{units(400)}}}), other = graph.add({.extents = {{units(400)}}});
  std::minstd_rand random(1);
  for (unsigned i = 0; i < 300; ++i) {
    const Box box{{units(is_shuffled ? random() % 300 : i)}, {{units(1 + random() % 3)}}};
    builder.window(i == 270 ? other : memory, box, {});
  }

  BoxIndex index(exprs);
  std::vector<View> views;
  for (const Node& node : builder.block().nodes) {
    const View view{.buffer = BufferId{0}, .box = views.size() == 290 ? nullptr : &node};
    std::vector<int> expected, found = index.overlapping(view);
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (may_overlap(exprs, views[i], view)) expected.push_back(static_cast<int>(i));
    }
    std::ranges::sort(found);
    REQUIRE(found == expected);
    index.at(view).push_back(static_cast<int>(views.size()));
    views.push_back(view);
  }
}

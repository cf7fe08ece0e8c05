// Traces with <tilery/dsl.hpp> alone. CMake links this test without the library.
#include <tilery/dsl.hpp>

#include "tests/support/catch.hpp"

using namespace tilery;

namespace {

/// The contexts of the `exp` nodes, in order.
void collect_exp_contexts(const detail::Graph& graph, const detail::Block& block, std::vector<detail::Context>& found) {
  for (const detail::Node& node : block.nodes) {
    if (node.is(detail::exp_op)) found.push_back(graph.contexts[node.context]);
    for (const detail::Block& inner : node.blocks) collect_exp_contexts(graph, inner, found);
  }
}

std::vector<detail::Context> exp_contexts(void (*body)(Tensor)) {
  detail::Graph graph;
  detail::Trace trace(graph);
  body(trace.add_parameter("x", detail::Role::undeclared, f32, {graph.extent(8)}));
  trace.finish({}, {});
  std::vector<detail::Context> found;
  collect_exp_contexts(graph, graph.body, found);
  return found;
}

}  // namespace

TEST_CASE("a hint holds to the end of its loop body, branch or kernel, nested ones included", "[dsl][hints]") {
  const auto contexts = exp_contexts([](Tensor x) {
    x(0) = exp(x(0));
    set_vec_tile_shapes({1});
    for (Int i : loop(8)) {
      x(i) = exp(x(i));
      set_vec_tile_shapes({2});
      cond(i > 0, [&] {
        x(i) = exp(x(i));
        set_vec_tile_shapes({3});
      });
      x(i) = exp(x(i));
    }
    x(0) = exp(x(0));
  });
  std::vector<std::int64_t> hints;
  for (const detail::Context& context : contexts) hints.push_back(context.vec_tile.empty() ? 0 : context.vec_tile[0]);
  CHECK(hints == std::vector<std::int64_t>{0, 1, 2, 2, 1});
}

TEST_CASE("labels and super kernels hold while they live", "[dsl][hints]") {
  const auto contexts = exp_contexts([](Tensor x) {
    const Label outer("layer");
    {
      const Label inner("scores");
      const SuperKernel scope("sp1");
      x(all) = exp(x);
    }
    x(all) = exp(x);
  });
  REQUIRE(contexts.size() == 2);
  CHECK(contexts[0] == detail::Context{.label = "layer/scores", .super_kernel = "sp1"});
  CHECK(contexts[1] == detail::Context{.label = "layer"});
}

TEST_CASE("constant Ints work outside a trace, and tensors are refused there", "[dsl][trace]") {
  CHECK(ceil_div(Int(-36), 5).value() == -7);
  CHECK_THROWS_WITH(Int(1) / 0, mentions("by zero") && mentions("header_only_test.cpp:"));
  CHECK_THROWS_WITH(full({2}, 1), mentions("outside its trace") && mentions("header_only_test.cpp:"));
}

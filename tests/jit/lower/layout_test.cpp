// Steps follow the order of memory, and data movement joins the steps around it.
#include <tilery/tilery.hpp>

#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;
using detail::Plan;
using detail::Step;

namespace {

Array channels_last(const Extents& shape, int seed = 1) {
  return detail::permuted(Array::random({shape[0], shape[2], shape[3], shape[1]}, f32, {.seed = seed}), {0, 3, 1, 2});
}

Array indices_below(double limit, const Extents& shape) { return Array::random(shape, i64, {.low = 0, .high = limit}); }

/// Checks a kernel against the interpreter on each back end, and that its last result has the same bits on one core.
void check_results(const Kernel& kernel, const Everywhere::Arguments& args) {
  for (const std::string& backend : compiling_backends()) {
    const ScopedOption chosen("backend", backend);
    const Report report = kernel.verify(args);
    INFO(backend + ": " + report.text);
    CHECK(report.passed);
    const std::vector<Array> shared = kernel(args);
    const ScopedOption one("cores", 1);
    if (!shared.empty()) CHECK((values(kernel(args).back()) == values(shared.back())));
  }
}

Extents extents_of(const Plan& plan, const Step& step) {
  Extents extents;
  for (const detail::Expr extent : step.operands[0].view.extents())
    extents.push_back(plan.graph->exprs.as_constant(extent).value_or(-1));
  return extents;
}

/// Whether each operand has adjacent elements, or the same one, along the last dim or the one before.
bool never_gathers(const Plan& plan) {
  const auto is_adjacent = [&](const Step& step, int from_end) {
    return std::ranges::all_of(step.operands, [&](const detail::Access& operand) {
      const detail::Expr stride = operand.view.dims.end()[-from_end].stride;
      return plan.graph->exprs.is(stride, 0) || plan.graph->exprs.is(stride, 1);
    });
  };
  return std::ranges::all_of(plan.steps,
                             [&](const Step& step) { return is_adjacent(step, 1) || is_adjacent(step, 2); });
}

Tensor group_norm(const Tensor& x, std::int64_t groups) {
  const Tensor split = reshape(x, {x.shape(0), groups, x.shape(1) / groups, x.shape(2), x.shape(3)});
  const Tensor centred = split - mean(split, {.dim = {2, 3, 4}, .keepdim = true});
  return reshape(centred * rsqrt(mean(centred * centred, {.dim = {2, 3, 4}, .keepdim = true}) + 1e-5), x.valid_shape());
}

}  // namespace

TEST_CASE("a step on channels-last tensors runs as if they were declared in that order", "[layout]") {
  const Kernel kernel = jit("k", [](Tensor x, Tensor scale, Tensor y) { y(all) = x * scale + 1; });
  const Everywhere::Arguments args = {channels_last({2, 19, 5, 7}), Array::random({19, 1, 1}),
                                      channels_last({2, 19, 5, 7}, 2)};
  const Plan& plan = plan_of(kernel, args);
  REQUIRE(plan.steps.size() == 1);
  CHECK(extents_of(plan, plan.steps[0]) == Extents{70, 19});
  check_results(kernel, args);
}

TEST_CASE("each order of dims has code of its own, whatever the extents", "[layout]") {
  const Kernel kernel = jit("k", [](Tensor x) { return x * 2; }, {input("x", {"n", "c", "h", "w"})});
  const Plan* first = &plan_of(kernel, {channels_last({2, 3, 4, 5})});
  CHECK(first == &plan_of(kernel, {channels_last({1, 9, 2, 3})}));
  const Array base = counting({2, 3, 4, 5});
  for (const Extents& order : {Extents{0, 3, 1, 2}, {3, 1, 2, 0}, {1, 3, 0, 2}, {1, 0, 2, 3}}) {
    check_results(kernel, {detail::permuted(base, order)});
    check_results(kernel, {detail::narrowed(detail::permuted(base, order), 1, 1, 1)});
  }
}

TEST_CASE("intermediates take the order of what they are made from", "[layout]") {
  const Kernel kernel = jit("k", [](Tensor x, Tensor y) {
    const Tensor wide = pad(cat({exp(x), x}, {.dim = 1}), {1, 1, 1, 1}), grown = tanh(wide);
    y(all) = grown(all, all, Slice{0, 9}, Slice{0, 11}) + grown(all, all, Slice{2, 11}, Slice{2, 13});
  });
  const Everywhere::Arguments args = {channels_last({2, 10, 9, 11}), channels_last({2, 20, 9, 11})};
  CHECK(never_gathers(plan_of(kernel, args)));
  check_results(kernel, args);
}

TEST_CASE("a group norm on a channels-last tensor runs along all channels at once", "[layout]") {
  const Kernel kernel = jit("k", [](Tensor x, Tensor y) { y(all) = group_norm(x, 8); });
  const Everywhere::Arguments args = {channels_last({2, 40, 21, 23}), channels_last({2, 40, 21, 23})};
  const Plan& plan = plan_of(kernel, args);
  CHECK(extents_of(plan, plan.steps[0]) == Extents{2, 40, 483});
  CHECK(extents_of(plan, plan.steps.back()) == Extents{2, 483, 40});
  CHECK(std::ranges::all_of(plan.buffers, [](const detail::Buffer& buffer) { return buffer.max_bytes <= 320; }));
  check_results(kernel, args);
}

TEST_CASE("reduced dims are merged where the strides allow", "[layout][reductions]") {
  const Kernel kernel = jit("k", [](Tensor x) { return mean(x * x, {.dim = {2, 3}}); });
  for (const Array& x : {Array::random({3, 17, 28, 35}), channels_last({3, 17, 28, 35})}) {
    const Plan& plan = plan_of(kernel, {x});
    REQUIRE(plan.steps.size() == 1);
    CHECK(extents_of(plan, plan.steps[0]).back() == 28 * 35);
    check_results(kernel, {x});
  }
  const Kernel others = jit("k", [](Tensor x) {
    const Tensor y = exp(x(all, all, Slice{1, 9}.every(2)));
    return std::vector{y == amax(y, {.dim = {0, 2, 3}, .keepdim = true}), var(x, {.dim = {0, 1, 3}}), sum(y), y};
  });
  for (const Array& x : {Array::random({3, 4, 9, 5}), channels_last({3, 4, 9, 5})}) check_results(others, {x});
}

TEST_CASE("an update through reshapes touches only its rows", "[layout][update]") {
  const auto update = [](Tensor cache, Tensor slots, Tensor rows) {
    cache(all) = reshape(index_copy(reshape(cache, {-1, 2}), 0, slots, rows), cache.valid_shape());
  };
  const Everywhere::Arguments args = {counting({2, 2, 2}), numbers({3, 0}, i64), counting({2, 2})};
  for (const Dim& blocks : {Dim(Static), Dim("blocks")}) {
    const Kernel kernel = jit("k", update, {inout("cache", {blocks, Static, Static}), input("slots"), input("rows")});
    CHECK(plan_of(kernel, args).steps.size() == 1);
  }
  const Array cache = counting({2, 2, 2});
  Everywhere(+update).only_static()(cache, numbers({3, 0}, i64), counting({2, 2}));
  CHECK(values(cache) == Floats{2, 3, 2, 3, 4, 5, 0, 1});
}

TEST_CASE("an update in place keeps what is still needed, and waits for the checks of its store", "[layout][update]") {
  CHECK(Everywhere([](Tensor t, Tensor at) {
          const Tensor old = reshape(t, {-1}), next = index_copy(old, 0, at, full({1}, 9));
          t(all) = reshape(next, t.valid_shape());
          return cat({old, next});
        }).gives(counting({2, 2}), numbers({1}, i32)) == Floats{0, 1, 2, 3, 0, 9, 2, 3});
  const Array t = counting({2, 3});
  Everywhere([](Tensor x, Tensor at, Int n) {
    x(all) = reshape(bad(index_copy(reshape(x, {-1}), 0, at, full({1}, 9))), {n, x.valid_shape(1)});
  }).refuses("reshape", t, numbers({1}, i32), 4);
  CHECK(values(t) == Floats{0, 1, 2, 3, 4, 5});
}

TEST_CASE("a pick is part of the step that reads it", "[layout][pick]") {
  using Body = Tensor (*)(Tensor table, Tensor ids);
  const Body bodies[] = {
      [](Tensor table, Tensor ids) { return sum(index_select(table, 0, ids), {.dim = 1}); },
      [](Tensor table, Tensor ids) { return softmax(index_select(table, 0, ids) + table(0)); },
      [](Tensor table, Tensor ids) { return amax(index_select(table, 1, remainder(ids, table.shape(1))), {.dim = 0}); },
      [](Tensor table, Tensor ids) {
        return gather(table, 0, expand(ids(all, Slice{0, 1}), {-1, table.shape(1)})) * 2;
      },
      [](Tensor table, Tensor ids) { return sum(index_select(table(all, 0), 0, reshape(ids, {-1}))); },
      [](Tensor table, Tensor ids) {
        return sum(ids * 0.5, {.dim = 1}) - index_select(table(all, 0), 0, ids(all, 0));
      }};
  const auto [width, bags, each] =
      GENERATE(table<int, int, int>({{67, 131, 13}, {3, 2, 700}, {1100, 3, 5}, {5, 0, 2}}));
  const Everywhere::Arguments args = {Array::random({50, width}, GENERATE(f32, bf16)), indices_below(50, {bags, each})};
  for (const Body& body : bodies) {
    CAPTURE(&body - bodies, width);
    const Kernel kernel = jit("k", body);
    const auto is_routine = [](const Step& step) { return step.kind == Step::Kind::routine; };
    CHECK(std::ranges::none_of(plan_of(kernel, args).steps, is_routine));
    check_results(kernel, args);
  }
}

TEST_CASE("a fused pick names its own line, and reads before later stores", "[layout][pick]") {
  const Array x = counting({3, 2});
  Everywhere([](Tensor t, Tensor ids) {
    const Tensor rows = index_select(bad(t), 0, ids);
    return sum(rows + 1);
  }).refuses("index_select: index 3 is out of range for an extent of 3", x, numbers({0, 3}, i32));
  Everywhere([](Tensor t, Tensor ids) {
    const Tensor picked = gather(bad(t)(0), 0, ids);
    return exp(picked);
  }).refuses("gather: index -1 is out of range for an extent of 2", x, numbers({0, -1}, i64));
  Everywhere([](Tensor t, Tensor ids) { t(all) = index_select(t, 0, ids) * 2; })(x, numbers({2, 0, 1}, i32));
  CHECK(values(x) == Floats{8, 10, 0, 2, 4, 6});
}

TEST_CASE("a matmul takes picked operands from memory", "[layout][pick]") {
  const Kernel kernel = jit("k", [](Tensor x, Tensor bytes, Tensor ids) {
    return matmul(x, cast(index_select(bytes, 0, ids), f32) * 0.5) + index_select(x, 0, ids);
  });
  check_results(kernel,
                {Array::random({9, 9}), Array::random({9, 9}, i8, {.low = -9, .high = 9}), indices_below(9, {9})});
}

TEST_CASE("a pad of memory is done by the step that reads it", "[layout][pad]") {
  const std::int64_t stride = GENERATE(1, 2, 3);
  const auto blur = [stride](Tensor x, Tensor weights) {
    const Tensor padded = pad(x, {1, 2, 2, 1}, {.value = 3});
    std::vector<Tensor> taps;
    for (int tap = 0; tap < 9; ++tap) {
      const auto from = [&](int first, int dim) { return Slice{first, x.shape(dim) + first}.every(stride); };
      taps.push_back(padded(all, all, from(tap / 3, 2), from(tap % 3, 3)));
    }
    Tensor total = taps[0] * weights(0);
    for (int tap = 1; tap < 9; ++tap) total = total + taps[tap] * weights(tap);
    return total;
  };
  const Array weights = Array::random({9, 19, 1, 1});
  for (const Array& x : {Array::random({2, 19, 35, 37}), channels_last({2, 19, 35, 37})}) {
    const Kernel kernel = jit("k", blur);
    const Plan& plan = plan_of(kernel, {x, weights});
    REQUIRE(plan.steps.size() == 2);  // The first stores the one value.
    CHECK(std::ranges::count(plan.steps[1].ops, "masked_pad") == 9);
    check_results(kernel, {x, weights});
  }
}

TEST_CASE("a masked pad takes any box, width and dtype at run time", "[layout][pad]") {
  const auto shifted = [](Tensor x, Int before, Int start, Int stop) {
    return pad(x, {before, 2, 1, before}, {.value = 7})(all, Slice{start, stop}.every(2)) + 1;
  };
  const Kernel kernel = jit("k", shifted, {input("x", {"m", "n"}), scalar("before"), scalar("start"), scalar("stop")});
  for (const Array& x : {counting({3, 5}, i8), counting({0, 5}, f16), counting({2, 0}), counting({2, 41}, i64)}) {
    CHECK(std::ranges::count(plan_of(kernel, {x, 0, 0, 0}).steps.back().ops, "masked_pad") == 1);
    for (const int before : {0, 3, 20}) {
      for (const auto& [start, stop] : {std::pair(0, 99), {1, 2}, {4, 9}, {8, 99}, {60, 99}, {5, 5}})
        check_results(kernel, {x, before, start, stop});
    }
  }
  const ScopedOption checked("run_mode", "checked");
  CHECK(values(kernel(counting({1, 2}), 1, 0, 5)[0]) == Floats{8, 8, 8, 8, 2, 8, 8, 8, 8});
}

TEST_CASE("a masked pad reads before later stores, and leaves reductions their own step", "[layout][pad]") {
  const auto body = [](Tensor x) {
    const Tensor moved = pad(x, {1, 0})(all, Slice{0, x.shape(1)}) * 2;
    x(all) = moved;
    return sum(pad(x, {1, 1}, {.value = 1}) * 2, {.dim = {1}});
  };
  const Array x = counting({2, 3});
  CHECK(Everywhere(body).gives(x) == Floats{8, 32});
  CHECK(values(x) == Floats{0, 0, 2, 0, 6, 8});
}

TEST_CASE("a stored pad writes each element once", "[layout][pad]") {
  const Kernel kernel = jit("k", [](Tensor x) { return pad(x * 2, {1, 2, 0, 3, 2, 0}, {.value = 7}); });
  const Everywhere::Arguments args = {Array::random({3, 31, 37})};
  const Plan& plan = plan_of(kernel, args);
  std::int64_t written = 0;
  for (const Step& step : plan.steps) written += detail::count_of(extents_of(plan, step));
  CHECK(written == 5 * 34 * 40);
  check_results(kernel, args);
  CHECK(Everywhere([](Tensor x, Int n) {
          return pad(x, {n, 1, 0, n}, {.value = 7});
        }).gives(counting({1, 2}), 1) == Floats{7, 0, 1, 7, 7, 7, 7, 7});
}

#include <sys/mman.h>

#include "dsl/control.hpp"
#include "dsl/hints.hpp"
#include "dsl/primitives.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/guarded_memory.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

using Tensors = std::vector<Tensor>;
/// `x` is f32[19, 37], `w` is f32[37, 37] and `v` is f32[37].
using Body = Tensors (*)(Tensor x, Tensor w, Tensor v);

Everywhere::Arguments usual_arguments() {
  return {Array::random({19, 37}, f32, {.seed = 1}), Array::random({37, 37}, f32, {.seed = 2}),
          Array::random({37}, f32, {.seed = 3})};
}

Kernel usual_kernel(Body body, Dim rows = Static, detail::Role weights = detail::Role::input) {
  return jit("k", body, {input("x", {rows, Static}), {"w", weights, {{Static, Static}}}, {"v", weights, {{Static}}}});
}

void check_against_oracle(const Kernel& kernel, const Everywhere::Arguments& args) {
  for (const std::string& backend : compiling_backends()) {
    const ScopedOption chosen("backend", backend);
    const Report report = kernel.verify(args);
    INFO(report.text);
    CHECK(report.passed);
  }
}

Tensor row_sum(const Tensor& x) { return sum(x, {.dim = -1, .keepdim = true}); }

Tensors softmax_of_primitives(Tensor x, Tensor /*w*/, Tensor /*v*/) {
  const Tensor weights = exp(x - amax(x, {.dim = -1, .keepdim = true}));
  return {weights / row_sum(weights)};
}
Tensors siblings(Tensor x, Tensor /*w*/, Tensor /*v*/) { return {sum(x, {.dim = 1}), amax(x, {.dim = 1}), exp(x)}; }
Tensors dense_layer(Tensor x, Tensor w, Tensor v) { return {gelu(matmul(x, w) + v) + x}; }
Tensors transposed_view(Tensor x, Tensor /*w*/, Tensor /*v*/) { return {exp(transpose(x, 0, 1))}; }
Tensors column_view(Tensor x, Tensor /*w*/, Tensor /*v*/) { return {exp(x(all, Slice{3, 20}))}; }

}  // namespace

TEST_CASE("each kind of fusion gives one step, and nothing in memory between ops", "[fusion]") {
  const std::pair<const char*, Body> kinds[] = {
      {"a chain", [](Tensor x, Tensor, Tensor v) { return Tensors{where(x > 0, tanh(x * v + 1), cast(x, f16) * 2)}; }},
      {"into a reduction", [](Tensor x, Tensor, Tensor v) { return Tensors{sum(abs(x - v), {.dim = 1})}; }},
      {"after a reduction", [](Tensor x, Tensor, Tensor v) { return Tensors{sqrt(sum(x * x, {.dim = 0})) + v}; }},
      {"softmax", softmax_of_primitives},
      {"layer norm",
       [](Tensor x, Tensor, Tensor v) {
         const Tensor centred = x - row_sum(x) / 37;
         return Tensors{centred * rsqrt(row_sum(centred * centred) / 37 + 1e-5) * v + v};
       }},
      {"RMS norm of a sum that is kept",
       [](Tensor x, Tensor, Tensor v) {
         const Tensor y = x + v;
         return Tensors{y, y * rsqrt(mean(y * y, {.dim = -1, .keepdim = true}) + 1e-6) * v};
       }},
      {"siblings", siblings},
      {"bias, activation and residual", dense_layer},
      {"quantising",
       [](Tensor x, Tensor w, Tensor v) { return Tensors{cast(matmul(x, w) * v, i8, {.rounding = "nearest_even"})}; }},
      {"a transposed operand", [](Tensor x, Tensor w, Tensor) { return Tensors{matmul(x, transpose(w, 0, 1))}; }},
      {"a transpose", transposed_view},
      {"slices",
       [](Tensor x, Tensor w, Tensor) {
         return Tensors{slice(x, {.dim = 1, .step = 2}) * w(5, Slice{1, 20})};
       }},
      {"a broadcast", [](Tensor x, Tensor, Tensor v) { return Tensors{expand(v, x.valid_shape()) - x}; }},
      {"a reshape", [](Tensor x, Tensor, Tensor) { return Tensors{exp(reshape(x, {-1}))}; }},
      {"dead code",
       [](Tensor x, Tensor w, Tensor) {
         [[maybe_unused]] const Tensor unused = sort(matmul(x, w)).values;
         return Tensors{-x};
       }},
      {"common subexpressions", [](Tensor x, Tensor w, Tensor) { return Tensors{matmul(x, w) * matmul(x, w)}; }},
      {"literals", [](Tensor x, Tensor, Tensor) { return Tensors{x + full({37}, 2.0) + arange(37)}; }},
  };
  const Everywhere::Arguments args = usual_arguments();
  for (const auto& [name, body] : kinds) {
    for (const DimKind rows : {Static, Dynamic}) {
      const Kernel kernel = usual_kernel(body, rows);
      INFO(name << '\n' << kernel.explain(args));
      CHECK(plan_of(kernel, args).steps.size() == 1);
      CHECK(count_intermediates(plan_of(kernel, args)) == 0);
      check_against_oracle(kernel, args);
    }
  }
}

TEST_CASE("a matmul converts and dequantises its weights as it reads them", "[fusion]") {
  const std::pair<DType, Body> prologues[] = {
      {f16, [](Tensor x, Tensor w, Tensor) { return Tensors{matmul(x, cast(w, f32))}; }},
      {i8, [](Tensor x, Tensor w, Tensor v) { return Tensors{matmul(x, cast(w, f32) * v)}; }},
      {u8, [](Tensor x, Tensor w, Tensor v) { return Tensors{matmul(x, (cast(w, f32) + v) * v)}; }},
  };
  for (const auto& [dtype, body] : prologues) {
    Everywhere::Arguments args = usual_arguments();
    args[1] = Array::random({37, 37}, dtype, {.low = 0, .high = 100});
    // A constant must not be widened once and for all either, which would cost each launch the wider reads.
    for (const detail::Role role : {detail::Role::input, detail::Role::constant}) {
      const Kernel kernel = usual_kernel(body, Static, role);
      INFO(kernel.explain(args));
      REQUIRE(plan_of(kernel, args).steps.size() == 1);
      CHECK(plan_of(kernel, args).steps[0].operands[1].view.dtype == dtype);
      check_against_oracle(kernel, args);
    }
  }
}

TEST_CASE("the oracle admits the roundings that fusion moves", "[fusion]") {
  const Body bodies[] = {
      [](Tensor x, Tensor w, Tensor) {
        set_cube_tile_shapes({1, 1}, {1, 1}, {1, 1});
        return Tensors{(x + 1e4) + matmul(x, w), matmul(x, w, {.bias = x + 1e5})};
      },
      [](Tensor x, Tensor w, Tensor) {
        return Tensors{layer_norm(round(x * 9)), layer_norm(round(w * 100))};
      },
      [](Tensor x, Tensor w, Tensor v) { return Tensors{matmul(x * 1e38, cast(cast(w * 99, i8), f32) * (v / 1e4))}; },
  };
  for (const Body body : bodies) check_against_oracle(usual_kernel(body), usual_arguments());
}

TEST_CASE("a fusion switch acts from the next call, and switching back compiles nothing", "[fusion][options]") {
  struct Switch {
    const char* name;
    OptionValue value;
    Body body;
    bool splits = true;
  };
  const Switch switches[] = {{"matmul_fusion", false, dense_layer},
                             {"post_reduce_fusion", false, softmax_of_primitives},
                             {"horizontal_fusion", false, siblings},
                             {"view_fusion_level", 1, transposed_view},
                             {"view_fusion_level", 1, column_view, false},
                             {"view_fusion_level", 0, column_view},
                             {"matmul_fusion", false, softmax_of_primitives, false},
                             {"horizontal_fusion", false, dense_layer, false}};
  const Everywhere::Arguments args = usual_arguments();
  for (const Switch& option : switches) {
    CAPTURE(option.name, option.value.text());
    const Kernel kernel = usual_kernel(option.body);
    kernel(args);
    for (int round = 0; round < 2; ++round) {
      CHECK(plan_of(kernel, args).steps.size() == 1);
      const ScopedOption changed(option.name, option.value);
      kernel(args);
      CHECK(kernel.compile_count() == 2);
      CHECK((plan_of(kernel, args).steps.size() > 1) == option.splits);
    }
    const ScopedOption changed(option.name, option.value);
    check_against_oracle(kernel, args);
  }
}

TEST_CASE("super_kernels joins the regions of a scope", "[fusion][options]") {
  const Kernel kernel = usual_kernel([](Tensor x, Tensor w, Tensor) {
    const SuperKernel scope("both");
    return Tensors{cumsum(x), cumsum(w)};
  });
  const Everywhere::Arguments args = usual_arguments();
  const auto count_regions = [&] { return std::ranges::count_if(plan_of(kernel, args).body, detail::is_region); };
  CHECK(count_regions() == 1);
  const ScopedOption apart("super_kernels", false);
  CHECK(count_regions() == 2);
}

TEST_CASE("a row's value is not fused into ops whose rows have another length", "[fusion]") {
  const Body bodies[] = {
      [](Tensor x, Tensor, Tensor v) {
        return Tensors{row_sum(x) * v(Slice{0, 5})};
      },
      [](Tensor x, Tensor, Tensor) {
        return Tensors{row_sum(x(all, Slice{0, 5})) * x};
      },
      [](Tensor x, Tensor, Tensor) {
        return Tensors{row_sum(x(all, Slice{0, 5})) - row_sum(x)};
      },
      [](Tensor x, Tensor, Tensor) {
        return Tensors{row_sum(row_sum(x) * exp(x(all, Slice{0, 9})))};
      },
      [](Tensor x, Tensor, Tensor) {
        return Tensors{row_sum(expand(row_sum(x), {-1, 3}))};
      },
      // Equal lengths, but the values lie along the other dim.
      [](Tensor, Tensor w, Tensor) { return Tensors{w - sum(w, {.dim = 1})}; },
      [](Tensor, Tensor w, Tensor) { return Tensors{row_sum(w) * sum(w, {.dim = 0, .keepdim = true})}; },
  };
  for (const Body body : bodies) {
    for (const DimKind rows : {Static, Dynamic}) check_against_oracle(usual_kernel(body, rows), usual_arguments());
  }
}

TEST_CASE("an update in place touches only the rows that it names", "[fusion][stores]") {
  using Update = void (*)(Tensor cache, Tensor index, Tensor rows);
  const Update updates[] = {
      [](Tensor cache, Tensor index, Tensor rows) { cache(all) = index_copy(cache, 0, index, rows); },
      [](Tensor cache, Tensor index, Tensor rows) { cache(all) = index_copy(cache, 0, index * 1, rows + 0); },
      [](Tensor cache, Tensor index, Tensor rows) { cache(all) = index_add(cache, 0, index, rows); },
      [](Tensor cache, Tensor index, Tensor rows) {
        cache(all) = scatter(cache, 0, expand(unsqueeze(index, 1), rows.valid_shape()), rows);
      },
      [](Tensor cache, Tensor index, Tensor rows) {
        for (Int i : loop(2)) cache(index(i).item()) = rows(i);
      },
  };
  // Each row is whole pages, and those that are not named fault even when they are read.
  constexpr std::int64_t row_bytes = 1 << 16;
  const DType dtype = GENERATE(f32, f16, i8);
  const DimKind kind = GENERATE(Static, Dynamic);
  const ScopedOption chosen("backend", GENERATE(from_range(compiling_backends())));
  const std::int64_t columns = row_bytes / size_of(dtype);
  const Array rows = Array::random({2, columns}, dtype, {.low = 1, .high = 9});
  for (const Update update : updates) {
    const GuardedMemory memory(5 * row_bytes);
    const Array cache = Array::view(memory.begin(), dtype, {5, columns});
    for (const int row : {0, 2, 4}) REQUIRE(mprotect(memory.begin() + row * row_bytes, row_bytes, PROT_NONE) == 0);
    jit("update", update, {inout("cache", {kind, Static}), input("index", {kind}), input("rows", {kind, Static})})(
        cache, numbers({3, 1}, i64), rows);
    CHECK((values(detail::narrowed(cache, 0, 3, 1)) == values(detail::narrowed(rows, 0, 0, 1))));
    CHECK((values(detail::narrowed(cache, 0, 1, 1)) == values(detail::narrowed(rows, 0, 1, 1))));
  }
}

TEST_CASE("work on constants is done once for each set of them", "[fusion][constants]") {
  const Body bodies[] = {
      [](Tensor x, Tensor w, Tensor v) { return Tensors{matmul(x, exp(w) * v)}; },
      [](Tensor x, Tensor w, Tensor v) { return Tensors{x * matmul(v, w)}; },
      [](Tensor x, Tensor w, Tensor) {
        return Tensors{matmul(x, cat({w, w}, {.dim = 1}))};
      },
      [](Tensor x, Tensor w, Tensor) {
        for ([[maybe_unused]] Int i : loop(3)) x = x + sum(w, {.dim = 0});
        return Tensors{x};
      },
  };
  const ScopedOption chosen("backend", GENERATE(from_range(compiling_backends())));
  for (const Body body : bodies) {
    const Kernel kernel = usual_kernel(body, Dynamic, detail::Role::constant);
    Everywhere::Arguments args = usual_arguments();
    INFO(kernel.explain(args));
    CHECK(kernel.verify(args).passed);
    const Floats first = values(kernel(args)[0]);
    // A change that the caller must not make shows whether the weights are read again.
    detail::copy_into(*args[1].array, Array::random({37, 37}, f32, {.seed = 9}));
    CHECK(values(kernel(args)[0]) == first);
    args[1] = detail::copy_of(*args[1].array);
    CHECK(values(kernel(args)[0]) != first);
    CHECK(kernel.verify(args).passed);
    CHECK(kernel.compile_count() == 1);
  }
}

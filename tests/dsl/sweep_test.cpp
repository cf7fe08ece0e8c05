// Every primitive op, dtype and back end against the oracle, on awkward shapes and layouts.
#include <cmath>
#include <set>
#include <tilery/tilery.hpp>

#include "jit/lower/op_table.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/oracle.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

namespace {

using detail::OpSignature;
using Tensors = std::vector<Tensor>;

/// Three tensors of one shape, of rank 2 or more. `x` and `y` have the dtype under test, and `k` is i32.
struct Operands {
  Tensor x, y, k;

  /// Valid indices into a dim of `x`, in the shape of `k` or as a row.
  [[nodiscard]] Tensor places(int dim) const { return remainder(k, max(x.valid_shape(dim), 1)); }
  [[nodiscard]] Tensor row_of_places(int dim) const {
    const Int extent = x.valid_shape(dim);
    return remainder(arange(extent) * 3 + 1, max(extent, 1));
  }
  [[nodiscard]] Tensor last_dim_of_y() const { return mean(reshape(y, {-1, y.valid_shape(-1)}), {.dim = 0}); }
};

struct Recipe {
  std::string op;
  std::function<Tensors(const Operands&)> apply;
  bool is_rowwise = true;  ///< Entry i of dim 0 of a result depends on that of the operands alone.
};

#define ROWWISE(OP, ...)                                        \
  {                                                             \
#OP, [](const Operands& t) { return Tensors{__VA_ARGS__}; } \
  }
#define ACROSS(OP, ...)                                                \
  {                                                                    \
#OP, [](const Operands& t) { return Tensors{__VA_ARGS__}; }, false \
  }
#define REDUCTION(OP) \
  ROWWISE(OP, OP(t.x, {.dim = -1}), OP(t.x, {.dim = 1, .keepdim = true})), ACROSS(OP, OP(t.x, {.dim = 0}), OP(t.x))
#define ALONG(OP) ROWWISE(OP, OP(t.x)), ACROSS(OP, OP(t.x, {.dim = 0}))

Tensors both_of(const Sorted& sorted) { return {sorted.values, sorted.indices}; }

Tensors every_cast(const Operands& t) {
  Tensors all_casts;
  for (const DType dtype : detail::all_dtypes) all_casts.push_back(cast(t.x, dtype));
  for (const char* rounding : {"nearest_even", "floor", "ceil"})
    all_casts.push_back(cast(t.x, i8, {.rounding = rounding}));
  return all_casts;
}

DType of_equal_size(DType dtype) {
  constexpr DType others[] = {i32, bf16, f16, i64, f32, u8, i8, u8};
  return others[static_cast<int>(dtype)];
}

const std::vector<Recipe> written_recipes = {
    ROWWISE(gelu, gelu(t.x), gelu(t.x, {.approximate = "tanh"})),
    ROWWISE(leaky_relu, leaky_relu(t.x, {.negative_slope = 0.3})),
    ROWWISE(where, where(t.k > 0, t.x, t.y), where(t.k > 0, 1, t.y), where(t.k > 0, 0.5, t.x)),
    ROWWISE(clamp, clamp(t.x, {.min = t.y}), clamp(t.x, {.min = 1, .max = 3}), clamp(t.x, {.min = 2.5, .max = t.y})),
    {"cast", every_cast},
    ROWWISE(bitcast, bitcast(t.x, of_equal_size(t.x.dtype()))),
    REDUCTION(sum),
    REDUCTION(prod),
    REDUCTION(mean),
    REDUCTION(amax),
    REDUCTION(amin),
    REDUCTION(var),
    REDUCTION(argmax),
    REDUCTION(argmin),
    ACROSS(sum, sum(t.x, {.dim = {-1, 0}, .keepdim = true})),
    ALONG(cumsum),
    ALONG(softmax),
    ALONG(log_softmax),
    ROWWISE(layer_norm, layer_norm(t.x)),
    ACROSS(layer_norm, layer_norm(t.x, {.weight = t.last_dim_of_y(), .bias = cast(t.last_dim_of_y(), f32)})),
    ROWWISE(rms_norm, rms_norm(t.x)),
    ACROSS(rms_norm, rms_norm(t.x, {.weight = t.last_dim_of_y(), .eps = 0.5})),
    {"sort", [](const Operands& t) { return both_of(sort(t.x)); }},
    {"sort", [](const Operands& t) { return both_of(sort(t.x, {.dim = 0, .descending = true})); }, false},
    {"topk", [](const Operands& t) { return both_of(topk(t.x, min(t.x.valid_shape(-1), 3))); }},
    {"topk", [](const Operands& t) { return both_of(topk(t.x, t.x.valid_shape(0) / 2, {.dim = 0, .largest = false})); },
     false},
    ACROSS(reshape, reshape(t.x, {-1}), reshape(transpose(t.x, 0, 1), t.x.valid_shape())),
    ACROSS(permute, permute(reshape(t.x, {1, t.x.valid_shape(0), -1}), {2, 0, 1})),
    ACROSS(transpose, transpose(t.x, 0, -1)),
    ACROSS(squeeze, squeeze(t.x(Slice{0, 1}), 0)),
    ACROSS(unsqueeze, unsqueeze(t.x(0), -1)),
    ROWWISE(expand, expand(t.x(all, Slice{0, 1}), t.x.valid_shape())),
    ACROSS(repeat, repeat(t.x, Shape(t.x.rank(), 2)), repeat(t.x(0), Shape(t.x.rank(), t.x.valid_shape(0) / 2))),
    ROWWISE(slice, slice(t.x, {.dim = -1, .start = 1, .stop = -1, .step = 3})),
    ROWWISE(narrow, narrow(t.x, -1, t.x.valid_shape(-1) / 3, t.x.valid_shape(-1) / 2)),
    ACROSS(unfold, unfold(t.x(0), -1, t.x.valid_shape(-1) / 2, {.step = 3}), unfold(t.x(0), 0, 1)),
    {"split", [](const Operands& t) { return split(t.x, {1, t.x.valid_shape(-1) - 1}, {.dim = -1}); }},
    ROWWISE(cat, cat({t.x, t.y, t.k}, {.dim = -1})),
    ACROSS(cat, cat({t.x, t.y})),
    ACROSS(pad, pad(t.x, {1, 2, 0, 3}, {.value = 1})),
    ACROSS(tril, tril(t.x), tril(t.x, {.diagonal = -2})),
    ACROSS(triu, triu(t.x, {.diagonal = 3})),
    ROWWISE(gather, gather(t.x, -1, t.places(-1))),
    ACROSS(gather, gather(t.x, 0, cast(t.places(0), i64))),
    ROWWISE(scatter, scatter(t.x, -1, t.places(-1), t.y)),
    ACROSS(scatter, scatter(t.x, 0, t.places(0), 1)),
    ACROSS(index_select, index_select(t.x, 0, t.row_of_places(0)), index_select(t.x, -1, t.row_of_places(-1))),
    ACROSS(index_copy, index_copy(t.x, 0, t.row_of_places(0), t.y), index_copy(t.x, -1, t.row_of_places(-1), t.y)),
    ACROSS(index_add, index_add(t.x, 0, t.row_of_places(0), t.y), index_add(t.x, -1, t.row_of_places(-1), t.y)),
    ACROSS(one_hot, one_hot(remainder(t.k(0), 5), 5)),
    ROWWISE(full, full(t.x.valid_shape(), 1, {.dtype = t.x.dtype()})),
    ACROSS(arange, arange(t.x.valid_shape(-1) * 9, {.start = -4, .step = 7, .dtype = t.x.dtype()}),
           arange(2.0, {.step = 0.3})),
    ACROSS(from_list, t.x(0, 0) + sum(from_list({3, -1}))),
    ACROSS(matmul, matmul(t.x, t.y, {.transpose_b = true}), matmul(t.x, t.y, {.transpose_a = true, .alpha = 2})),
    ACROSS(matmul,
           matmul(t.x, reshape(t.y, {-1})(Slice{0, t.x.valid_shape(-1)}), {.bias = sum(t.k), .out_dtype = f32})),
};

#undef ROWWISE
#undef ACROSS
#undef REDUCTION
#undef ALONG

/// The ops that take just one or two operands need no recipe of their own.
std::vector<Recipe> all_recipes() {
  std::vector<Recipe> recipes = written_recipes;
  for (const OpSignature* op : detail::all_ops()) {
    if (op->kind != detail::OpKind::elementwise) continue;
    const std::string name(op->name);
    if (op->parameters.size() == 1) {
      recipes.push_back({name, [op](const Operands& t) { return Tensors{detail::apply_unary(*op, t.x)}; }});
    } else if (op->parameters[0].name == "a") {
      recipes.push_back({name, [op](const Operands& t) {
                           const bool may_be_zero = op->gives != detail::Gives::promoted || !is_integer(t.y.dtype());
                           const Tensor y = may_be_zero ? t.y : where(t.y == 0, 1, t.y);
                           const Operand three = t.x.dtype() == boolean ? Operand(true) : Operand(3);
                           return Tensors{detail::apply_binary(*op, t.x, y), detail::apply_binary(*op, t.x, three),
                                          detail::apply_binary(*op, three, y),
                                          detail::apply_binary(*op, t.x, y(all, Slice{0, 1}))};
                         }});
    }
  }
  return recipes;
}

bool is_in_class(const std::string& op, DType dtype) {
  if (op == "matmul") return is_float(dtype) || dtype == i8 || dtype == u8;
  switch (detail::find_op(op)->accepts) {
    case detail::TypeClass::number: return dtype != boolean;
    case detail::TypeClass::floating: return is_float(dtype);
    case detail::TypeClass::integer: return is_integer(dtype);
    case detail::TypeClass::integer_or_bool: return !is_float(dtype);
    default: return true;
  }
}

enum class Layout { dense, special_values, strided, broadcast };
enum class Form { static_extents, dynamic_extents, valid_region, tiles_of_rows };

struct Trial {
  Form form;
  Extents shape;
  Layout layout = Layout::dense;
};

const std::vector<Trial> sweep_trials = {
    {Form::static_extents, {3, 37}, Layout::special_values},
    {Form::static_extents, {2, 1, 3, 1, 2, 1, 1, 3}, Layout::strided},
    {Form::static_extents, {2, 0}},
    {Form::dynamic_extents, {4, 19}, Layout::broadcast},
    {Form::dynamic_extents, {0, 5}},
    {Form::valid_region, {4, 2, 11}},
    {Form::tiles_of_rows, {7, 17}, Layout::strided},
};

Array special_values(const Extents& shape, DType dtype, int seed) {
  const Floats special = {0,      -0.0F, 1,   -1,   0.5, -2.5,      1e-40F,     3e38F,
                          -3e38F, 65504, 127, -128, 255, HUGE_VALF, -HUGE_VALF, NAN};
  const Array picks = Array::random(shape, i32, {.seed = seed, .low = 0, .high = special.size()});
  const Array array = Array::empty(shape);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const std::size_t choices = special.size() - (i < shape.back() ? 0 : 3);  // Leaves some rows finite.
    array.data<float>()[i] = special[picks.data<std::int32_t>()[i] % choices];
  }
  return array.to(dtype);
}

Array sweep_argument(const Trial& trial, DType dtype, int seed) {
  const RandomOptions range{.seed = seed, .low = dtype == boolean ? 0 : -5, .high = dtype == boolean ? 2 : 5};
  if (trial.layout == Layout::dense) return Array::random(trial.shape, dtype, range);
  if (trial.layout == Layout::special_values) return special_values(trial.shape, dtype, seed);
  // Column-major with gaps and the first dim reversed, or else with one dim repeated.
  Extents strides;
  std::int64_t span = 2;
  for (const std::int64_t extent : trial.shape) strides.push_back(std::exchange(span, span * extent));
  if (trial.layout == Layout::broadcast) strides[seed % 2] = 0;
  const std::int64_t first = strides[0] * (trial.shape[0] - 1);
  strides[0] = -strides[0];
  return detail::restrided(Array::random({span}, dtype, range), first, trial.shape, strides);
}

Tensors in_tiles(const Recipe& recipe, const Operands& whole) {
  Tensors outputs;
  for (const Tensor& model : recipe.apply(whole)) outputs.push_back(empty(model.valid_shape(), model.dtype()));
  for (Slice rows : tiles(whole.x.shape(0), 3)) {
    const Tensors parts = recipe.apply({whole.x(rows), whole.y(rows), whole.k(rows)});
    for (std::size_t i = 0; i < parts.size(); ++i) outputs[i](rows) = parts[i];
  }
  return outputs;
}

detail::KernelSource sweep_source(const Recipe& recipe, const Trial& trial) {
  std::vector<Dim> dims;
  for (std::size_t dim = 0; dim < trial.shape.size(); ++dim) {
    dims.push_back(trial.form == Form::static_extents ? Dim(Static) : Dim(detail::message("n{}", dim)));
  }
  const auto body = [&](std::span<const detail::Binding> bindings) {
    const auto operand = [&](int i) {
      const Tensor t(bindings[i]);
      return trial.form == Form::valid_region ? t(Slice{1, 9}, Slice{0, 4}, Slice{2, 18}) : t;
    };
    const Operands operands{operand(0), operand(1), operand(2)};
    return trial.form == Form::tiles_of_rows && recipe.is_rowwise ? in_tiles(recipe, operands) : recipe.apply(operands);
  };
  return {recipe.op, {input("x", dims), input("y", dims), input("k", dims)}, body};
}

/// Gives the oracle's tightness, or nothing if the op refuses the operands.
std::optional<double> check_on_every_backend(const Recipe& recipe, const Trial& trial, DType dtype) {
  const detail::KernelSource source = sweep_source(recipe, trial);
  const std::vector<KernelArgument> args = {sweep_argument(trial, dtype, 1), sweep_argument(trial, dtype, 2),
                                            sweep_argument(trial, i32, 3)};
  detail::Graph graph;
  std::optional<detail::Oracle> oracle;
  try {
    oracle.emplace(graph = detail::trace_kernel(source, args), args);
  } catch (const Error& error) {
    INFO(error.what());
    CHECK((!is_in_class(recipe.op, dtype) || args[0].array->size() == 0));
  }
  for (const std::string& backend : backend_names()) {
    CAPTURE(backend);
    const ScopedOption chosen("backend", backend);
    try {
      const std::vector<Array> results = Kernel(source)(args);
      if (!oracle) FAIL_CHECK("the back end accepts what the interpreter refuses");
      if (!oracle) continue;
      for (const detail::Mismatch& mismatch : oracle->judge(args, results)) FAIL_CHECK(to_text(mismatch));
    } catch (const Error& error) {
      if (oracle) FAIL_CHECK(error.what());
    }
  }
  return oracle ? std::optional(oracle->tightness()) : std::nullopt;
}

}  // namespace

TEST_CASE("the sweep has a recipe for every primitive", "[dsl][sweep]") {
  std::set<std::string> covered;
  for (const Recipe& recipe : all_recipes()) covered.insert(recipe.op);
  for (const OpSignature* op : detail::all_ops()) {
    CAPTURE(op->name);
    // Blocks need shapes of their own, which quantized_test.cpp gives them.
    if (op->kind == detail::OpKind::quantized) continue;
    CHECK((op->kind == detail::OpKind::library || covered.contains(std::string(op->name))));
  }
}

TEST_CASE("every primitive stays within its error bounds", "[dsl][sweep]") {
  const DType dtype = GENERATE(from_range(detail::all_dtypes));
#ifdef TILERY_SANITIZED
  constexpr int thinning = 43;  // The interpreter is slow there, so each recipe meets about one trial.
#else
  constexpr int thinning = 1;
#endif
  int turn = static_cast<int>(dtype);
  for (const Recipe& recipe : all_recipes()) {
    CAPTURE(recipe.op, name_of(dtype));
    if (!is_in_class(recipe.op, dtype)) {
      CHECK_FALSE(check_on_every_backend(recipe, sweep_trials[0], dtype));
      continue;
    }
    for (const Trial& trial : sweep_trials) {
      if (++turn % thinning != 0) continue;
      CAPTURE(trial.form, trial.shape, trial.layout);
      const std::optional<double> tightness = check_on_every_backend(recipe, trial, dtype);
      // Bounds that admit anything would make this test pass for nothing.
      if (trial.form == Form::valid_region || trial.form == Form::tiles_of_rows) CHECK(tightness.value_or(0) > 0.9);
    }
  }
}

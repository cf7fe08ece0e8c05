#include "jit/passes/patterns.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <tilery/tilery.hpp>

#include "jit/passes/simplify.hpp"
#include "runtime/source/tracing.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plain_math.hpp"
#include "tests/support/plans.hpp"

namespace {

namespace tl = tilery;
using plain::Index;
using plain::Matrix;

/// One step away from the pattern.
enum class NearMiss { none, weights_returned, other_softmax_dim, keys_from_elsewhere, other_merge, batch_from_mask };

/// Attention in primitives and an output projection, with sizes and spellings drawn from a seed.
class SpelledAttention {
 public:
  SpelledAttention(unsigned seed, NearMiss miss) : seed_(seed), miss_(miss), random_(seed) {
    dtype_ = std::array{tl::f32, tl::f32, tl::f16, tl::bf16}[draw(0, 3)];
    is_dynamic_ = miss != NearMiss::batch_from_mask && draw(0, 1) == 1;
    batch_ = miss == NearMiss::batch_from_mask ? 1 : draw(1, 3);
    length_ = draw(1, 12);
    heads_ = draw(1, 4);
    depth_ = draw(1, 9);
    alpha_ = static_cast<double>(draw(1, 10)) / 10;
    const Index channels = draw(1, 10), width = heads_ * depth_;
    add_parameter(tl::input("x", {dim("batch", batch_), dim("length", length_), channels}),
                  {batch_, length_, channels});
    add_mask();
    for (const std::string name : {"q", "k", "v"}) {
      add_parameter(tl::constant("w" + name, {channels, width}), {channels, width});
      add_parameter(tl::constant("b" + name, {width}), {width});
    }
    add_parameter(tl::constant("wo", {width, 5}), {width, 5});
  }

  [[nodiscard]] tl::detail::KernelSource source() const {
    const auto body = [this](std::span<const tl::detail::Binding> bindings) {
      return trace(std::vector<tl::Tensor>(bindings.begin(), bindings.end()));
    };
    return {.name = "spelled_attention", .signature = signature_, .body = body};
  }

  [[nodiscard]] std::vector<std::string> ops_after_rewriting() const {
    const std::vector<tl::KernelArgument> args(arguments.begin(), arguments.end());
    return tl::detail::remaining_ops(tl::detail::rewrite_patterns(tl::detail::trace_kernel(source(), args)));
  }

  [[nodiscard]] Matrix expected() const {
    const Matrix x = arguments[0], mask = arguments[1];
    Matrix y = plain::no_rows(5);
    for (Index b = 0; b < batch_; ++b) {
      const auto projected = [&](int part) {
        return plain::product(x.row_range(b * length_, length_), arguments[2 + 2 * part]) + arguments[3 + 2 * part];
      };
      const auto shift = [&](Index head, Index i, Index j) {
        return mask(
            ((b % mask_shape_[0]) * mask_shape_[1] + head % mask_shape_[1]) * mask_shape_[2] + i % mask_shape_[2], j);
      };
      const Matrix merged = plain::attention_by_heads(projected(0), projected(1), projected(2), heads_, alpha_, shift);
      y.append_rows(plain::product(merged, arguments.back()));
    }
    return y;
  }

  std::vector<tl::Array> arguments;

 private:
  Index draw(Index low, Index high) { return low + static_cast<Index>(random_() % (high - low + 1)); }
  [[nodiscard]] tl::Dim dim(const char* name, Index extent) const { return is_dynamic_ ? tl::Dim(name) : extent; }

  void add_parameter(const tl::ParameterSpec& parameter, const std::vector<Index>& shape) {
    signature_.push_back(parameter);
    arguments.push_back(tl::Array::random(shape, dtype_, {.seed = random_()}));
  }

  void add_mask() {
    mask_shape_ = {batch_, heads_, length_, length_};
    const char* names = draw(0, 1) == 0 ? "length" : "keys";
    std::vector<tl::Dim> dims = {dim("batch", batch_), heads_, dim("length", length_), dim(names, length_)};
    const Index missing = miss_ == NearMiss::batch_from_mask ? 0 : draw(0, 3);
    for (Index d = 0; d < 4; ++d) {
      if (d < missing || draw(0, 2) == 0) dims[d] = mask_shape_[d] = 1;
    }
    if (miss_ == NearMiss::batch_from_mask) dims[0] = mask_shape_[0] = 2;
    add_parameter(tl::input("mask", {dims.begin() + missing, dims.end()}),
                  {mask_shape_.begin() + missing, mask_shape_.end()});
  }

  [[nodiscard]] std::vector<tl::Tensor> trace(const std::vector<tl::Tensor>& t) const {
    std::mt19937 coins(seed_);
    const auto flip = [&] { return coins() % 2 == 0; };
    const auto plus = [&](const tl::Tensor& a, const tl::Tensor& b) { return flip() ? a + b : b + a; };
    const auto reshaped = [&](const tl::Tensor& x, tl::Shape shape) {
      if (flip()) shape[coins() % shape.size()] = -1;
      return tl::reshape(x, shape);
    };
    const tl::Int batch = t[0].shape(0), length = t[0].shape(1);
    const bool transposes_keys = flip();

    // The four steps of the three projections, interleaved at random.
    std::array<int, 12> order = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2};
    std::shuffle(order.begin(), order.end(), coins);
    std::array<int, 3> done = {};
    std::array<tl::Tensor, 3> qkv;
    for (const int i : order) {
      const int step = done[i]++;
      if (step == 0) qkv[i] = tl::matmul(i == 1 && miss_ == NearMiss::keys_from_elsewhere ? -t[0] : t[0], t[2 + 2 * i]);
      if (step == 1) qkv[i] = plus(qkv[i], t[3 + 2 * i]);
      if (step == 2) qkv[i] = reshaped(qkv[i], {batch, length, heads_, depth_});
      if (step == 3)
        qkv[i] = i == 1 && !transposes_keys ? tl::permute(qkv[i], {0, 2, 3, 1}) : tl::permute(qkv[i], {0, 2, 1, 3});
    }

    const tl::Tensor scores = tl::matmul(qkv[0], qkv[1], {.transpose_b = transposes_keys, .alpha = alpha_});
    const tl::Tensor weights = tl::softmax(plus(scores, t[1]), {.dim = miss_ == NearMiss::other_softmax_dim ? 2
                                                                       : flip()                             ? 3
                                                                                                            : -1});
    const tl::Tensor attended = tl::matmul(weights, qkv[2]);
    const tl::Tensor by_token =
        miss_ == NearMiss::other_merge ? tl::permute(attended, {0, 2, 3, 1}) : tl::permute(attended, {0, 2, 1, 3});
    const tl::Tensor y = tl::matmul(reshaped(by_token, {by_token.shape(0), length, heads_ * depth_}), t.back());
    if (miss_ == NearMiss::weights_returned) return {y, weights};
    return {y};
  }

  unsigned seed_;
  NearMiss miss_;
  std::mt19937 random_;
  tl::DType dtype_;
  bool is_dynamic_;
  Index batch_, length_, heads_, depth_;
  double alpha_;
  std::vector<Index> mask_shape_;
  tl::Signature signature_;
};

using Tensors = std::vector<tl::Tensor>;

/// Checks that the rewrites change no result, and gives the ops that they leave. The dims of queries and keys are the
/// third of each argument, and are of that kind.
std::vector<std::string> rewrite_and_compare(const std::vector<Extents>& shapes, tl::DType dtype, bool is_dynamic,
                                             const std::function<tl::Tensor(const Tensors&)>& function) {
  tl::detail::KernelSource source{
      .name = "rewritten", .signature = {}, .body = [&](std::span<const tl::detail::Binding> all) {
        return Tensors{function(Tensors(all.begin(), all.end()))};
      }};
  std::vector<tl::Array> arrays;
  for (const Extents& shape : shapes) {
    std::vector<tl::Dim> dims(shape.begin(), shape.end());
    if (is_dynamic) dims[2] = tl::Dim("length" + std::to_string(shape[2]));
    source.signature.push_back(tl::input("t" + std::to_string(arrays.size()), dims));
    arrays.push_back(tl::Array::random(shape, dtype, {.seed = arrays.size()}));
  }
  tl::Kernel kernel(source);
  const tl::Array rewritten = kernel(arrays)[0];
  kernel.set_option("pattern_rewrites", false);
  CHECK(plain::error(rewritten, kernel(arrays)[0]) <= plain::tolerance(dtype));
  const std::vector<tl::KernelArgument> args(arrays.begin(), arrays.end());
  return tl::detail::remaining_ops(
      tl::detail::remove_dead_code(tl::detail::rewrite_patterns(tl::detail::trace_kernel(source, args))));
}

/// Each head twice, as PyTorch's models spell it.
tl::Tensor doubled_heads(const tl::Tensor& x) {
  const tl::Shape shape = x.valid_shape();
  return tl::reshape(tl::expand(tl::unsqueeze(x, 2), {-1, -1, 2, -1, -1}),
                     {shape[0], 2 * shape[1], shape[2], shape[3]});
}

tl::Tensor scores_of(const Tensors& t) { return tl::matmul(t[0], tl::transpose(t[1], -2, -1)); }

}  // namespace

TEST_CASE("attention in primitives becomes one multihead_matmul, with the same result") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const SpelledAttention program(seed, NearMiss::none);
    CHECK(program.ops_after_rewriting() == std::vector<std::string>{"multihead_matmul", "matmul"});
    const tl::Array y = tl::Kernel(program.source())(program.arguments)[0];
    CHECK(plain::error(y, program.expected()) <= plain::tolerance(y.dtype()));
  }
}

TEST_CASE("a near miss does not become multihead_matmul") {
  const NearMiss miss = GENERATE(NearMiss::weights_returned, NearMiss::other_softmax_dim, NearMiss::keys_from_elsewhere,
                                 NearMiss::other_merge, NearMiss::batch_from_mask);
  for (unsigned seed = 0; seed < 5; ++seed) {
    CAPTURE(miss, seed);
    const std::vector<std::string> ops = SpelledAttention(seed, miss).ops_after_rewriting();
    CHECK(std::ranges::count(ops, "softmax") + std::ranges::count(ops, "attention") == 1);
    CHECK(std::count(ops.begin(), ops.end(), "multihead_matmul") == 0);
  }
}

TEST_CASE("layers in a row are each rewritten, also without a mask and with matmul's own bias") {
  const auto layers = [](tl::Tensor input, tl::Tensor w, tl::Tensor bias) {
    tl::Tensor x = tl::relu(input);
    for (int layer = 0; layer < 2; ++layer) {
      const auto heads = [&](int i) {
        return tl::transpose(tl::reshape(tl::matmul(x, w(i), {.bias = bias(i)}), {2, 5, 2, 3}), 1, 2);
      };
      const tl::Tensor weights = tl::softmax(tl::matmul(heads(0), heads(1), {.transpose_b = true}));
      x = tl::reshape(tl::transpose(tl::matmul(weights, heads(2)), 1, 2), {2, 5, 6});
    }
    return x;
  };
  tl::Kernel kernel = tl::jit("layers", layers,
                              {tl::input("x", {2, 5, 6}), tl::constant("w", {3, 6, 6}), tl::constant("bias", {3, 6})});
  const std::vector<tl::Array> args = {tl::Array::random({2, 5, 6}), tl::Array::random({3, 6, 6}),
                                       tl::Array::random({3, 6})};
  const tl::Array rewritten = kernel(args)[0];
  CHECK_THAT(kernel.explain(args), mentions("multihead_matmul") && !mentions(", vector: amax"));
  kernel.set_option("pattern_rewrites", false);
  CHECK_THAT(kernel.explain(args), !mentions("multihead_matmul") && mentions(", vector: amax"));
  CHECK(plain::error(rewritten, kernel(args)[0]) <= plain::tolerance(tl::f32));
}

TEST_CASE("a mask that raises the rank of the scores is left alone") {
  const auto attend = [](tl::Tensor x, tl::Tensor mask, tl::Tensor w, tl::Tensor bias) {
    const auto heads = [&](int i) {
      return tl::transpose(tl::reshape(tl::matmul(x, w(i), {.bias = bias(i)}), {1, 3, 2, 2}), 1, 2);
    };
    const tl::Tensor weights = tl::softmax(tl::matmul(heads(0), heads(1), {.transpose_b = true}) + mask, {.dim = 3});
    return tl::reshape(tl::transpose(tl::matmul(weights, heads(2)), 1, 2), {1, 3, 4});
  };
  tl::Kernel kernel = tl::jit("attend", attend,
                              {tl::input("x", {1, 3, 4}), tl::input("mask", {1, 1, 1, 1, 3}),
                               tl::constant("w", {3, 4, 4}), tl::constant("bias", {3, 4})});
  const std::vector<tl::Array> args = {tl::Array::random({1, 3, 4}), tl::Array::random({1, 1, 1, 1, 3}),
                                       tl::Array::random({3, 4, 4}), tl::Array::random({3, 4})};
  CHECK_THAT(kernel.explain(args), !mentions("multihead_matmul"));
  const tl::Array compiled = kernel(args)[0];
  kernel.set_option("backend", "interpreter");
  CHECK(plain::error(compiled, kernel(args)[0]) <= plain::tolerance(tl::f32));
}

TEST_CASE("a softmax between two products becomes attention, however it is scaled, masked and reshaped") {
  using Spelling = tl::Tensor (*)(const Tensors&);
  const auto seen = +[](const Tensors& t) { return t[3](0, 0, 0) > -0.5; };
  const std::vector<std::function<tl::Tensor(const Tensors&)>> weights = {
      [](const Tensors& t) { return tl::softmax(scores_of(t)); },
      [](const Tensors& t) { return tl::softmax(t[3] + 0.5 * (scores_of(t) / 3)); },
      [&](const Tensors& t) { return tl::softmax(tl::where(seen(t), scores_of(t) * -2, -INFINITY)); },
      [&](const Tensors& t) { return tl::softmax(tl::where(seen(t), -INFINITY, scores_of(t))); },
      [](const Tensors& t) {
        const tl::Tensor scores = tl::matmul(t[0] * 2, t[1](0, 0), {.transpose_b = true, .alpha = 0.25});
        return tl::cast(tl::softmax(tl::cast(scores, tl::f32)), scores.dtype());
      }};
  const Spelling by_batched_products = [](const Tensors& t) {
    const auto stacked = [](const tl::Tensor& x) { return tl::reshape(x, {6, x.shape(2), x.shape(3)}); };
    const tl::Tensor scores = tl::matmul(stacked(t[0]), stacked(tl::transpose(t[1], 2, 3)));
    const tl::Tensor by_head = tl::reshape(scores, {2, 3, scores.shape(1), scores.shape(2)});
    return tl::matmul(stacked(tl::softmax(by_head * 0.3 + t[3])), stacked(t[2]));
  };
  const std::vector<Extents> shapes = {{2, 3, 5, 4}, {2, 3, 33, 4}, {2, 3, 33, 7}, {2, 1, 5, 33}};
  const bool is_dynamic = GENERATE(false, true);
  const std::size_t number = GENERATE(range(0, 6));
  CAPTURE(is_dynamic, number);
  const auto spelled = [&](const Tensors& t) {
    return number < weights.size() ? tl::matmul(weights[number](t), t[2]) : by_batched_products(t);
  };
  const auto ops = rewrite_and_compare(shapes, number == 4 ? tl::bf16 : tl::f32, is_dynamic, spelled);
  CHECK(std::ranges::count(ops, "attention") == 1);
}

TEST_CASE("a row whose keys are all masked is still NaN once its softmax has become attention") {
  const bool adds = GENERATE(false, true);
  const tl::Kernel kernel = tl::jit("spelled", [adds](const tl::Tensor& q, const tl::Tensor& k) {
    const tl::Tensor scores = tl::matmul(q, k, {.transpose_b = true});
    const tl::Tensor seen = tl::arange(40) < tl::reshape(tl::arange(2), {2, 1});
    const tl::Tensor masked = adds ? scores + tl::where(seen, 0.0, -INFINITY) : tl::where(seen, scores, -INFINITY);
    return tl::matmul(tl::softmax(masked), k);
  });
  const tl::Array q = tl::Array::random({2, 1}), k = tl::Array::random({40, 1});
  CHECK_THAT(kernel.explain(q, k), mentions("attention"));
  const tl::Array y = kernel(q, k)[0];
  CHECK(std::isnan(y.data<float>()[0]));
  CHECK(y.data<float>()[1] == k.data<float>()[0]);
}

TEST_CASE("what only looks like attention is left alone") {
  const std::vector<std::function<tl::Tensor(const Tensors&)>> weights = {
      [](const Tensors& t) { return tl::softmax(scores_of(t), {.dim = 2}); },
      [](const Tensors& t) { return tl::softmax((scores_of(t) + t[3]) * 2); },
      [](const Tensors& t) { return tl::softmax(2 / (scores_of(t) + 9)); },
      [](const Tensors& t) { return tl::softmax(scores_of(t) + (t[3] > 0)); },
      [](const Tensors& t) { return tl::softmax(tl::where(t[3] > 0, scores_of(t), -1)); },
      [](const Tensors& t) {
        return tl::softmax(scores_of({t[0](0), t[1](0)}) + t[3]);
      },
      [](const Tensors& t) {
        return tl::reshape(tl::softmax(tl::reshape(scores_of(t), {2, 3, 33, 5})), {2, 3, 5, 33});
      }};
  const std::size_t number = GENERATE(range(0, 7));
  CAPTURE(number);
  const auto ops = rewrite_and_compare({{2, 3, 5, 4}, {2, 3, 33, 4}, {2, 3, 33, 7}, {2, 1, 5, 33}}, tl::f32, false,
                                       [&](const Tensors& t) { return tl::matmul(weights[number](t), t[2]); });
  CHECK(std::ranges::count(ops, "attention") == 0);
}

TEST_CASE("attention shares heads of keys and values that were repeated for it") {
  const bool is_dynamic = GENERATE(false, true);
  const auto rewritten = [&](const std::function<tl::Tensor(const Tensors&)>& function) {
    return rewrite_and_compare({{2, 6, 3, 4}, {2, 3, 33, 4}, {2, 3, 33, 5}}, tl::f32, is_dynamic, function);
  };
  const auto called = rewritten([](const Tensors& t) {
    return tl::attention(t[0], doubled_heads(t[1]), doubled_heads(t[2]),
                         {.is_causal = true, .scale = 3, .actual_seq_lengths_kv = {9, 33}});
  });
  const auto spelled = rewritten([](const Tensors& t) {
    return tl::matmul(tl::softmax(scores_of({t[0], doubled_heads(t[1])})), doubled_heads(t[2]));
  });
  const auto in_turns = rewritten([](const Tensors& t) {
    const auto tiled = [](const tl::Tensor& x) {
      return tl::reshape(tl::expand(tl::unsqueeze(x, 1), {-1, 2, -1, -1, -1}), {2, 6, x.shape(2), x.shape(3)});
    };
    return tl::attention(t[0], tiled(t[1]), tiled(t[2]));
  });
  CHECK(std::ranges::count(called, "expand") == 0);
  CHECK(std::ranges::count(spelled, "expand") == 0);
  CHECK(std::ranges::count(in_turns, "expand") == 2);
}

TEST_CASE("rope in primitives makes no rotated copy, and other products with a cat keep their results") {
  const bool is_dynamic = GENERATE(false, true);
  const tl::DType dtype = GENERATE(tl::f32, tl::bf16);
  const auto rotated = [](const tl::Tensor& x, int dim, int front) {
    return tl::cat({-tl::slice(x, {.dim = dim, .start = front}), tl::narrow(x, dim, 0, front)}, {.dim = dim});
  };
  const auto last_op = [&](const std::function<tl::Tensor(const Tensors&)>& function) {
    return rewrite_and_compare({{2, 4, 5, 18}, {2, 1, 5, 18}, {1, 1, 5, 18}, {2, 1, 5, 1}}, dtype, is_dynamic, function)
        .back();
  };
  CHECK(last_op([&](const Tensors& t) { return t[0] * t[1] + rotated(t[0], -1, 9) * t[2]; }) == "cat");
  CHECK(last_op([&](const Tensors& t) { return t[1] * rotated(t[2], 3, 1) + t[2](0, 0) * t[0]; }) == "cat");
  CHECK(last_op([&](const Tensors& t) { return t[0] * t[1] + rotated(t[0], 1, 2) * t[2]; }) == "add");
  CHECK(last_op([&](const Tensors& t) { return t[0] * t[3] + rotated(t[0], -1, 9) * t[2]; }) == "add");
  CHECK(last_op([&](const Tensors& t) { return t[0] * 2 + rotated(t[0], -1, 9) * t[2]; }) == "add");
}

TEST_CASE("a cache that is updated by index and stored back at the end is updated in place") {
  const bool reads_old_rows = GENERATE(false, true);
  const auto step = [&](const tl::Tensor& cache, const tl::Tensor& row) {
    const tl::Tensor updated = tl::index_copy(cache, 0, tl::from_list({1}), row);
    tl::Tensor total = tl::sum(updated, {.dim = 0});
    if (reads_old_rows) total += cache(1);
    cache(tl::all) = updated;
    return total;
  };
  const tl::Array cache = counting({3, 2}), row = counting({1, 2});
  CHECK(Everywhere(step).gives(cache, row) == (reads_old_rows ? Floats{6, 10} : Floats{4, 7}));
  CHECK(values(cache) == Floats{0, 1, 0, 1, 4, 5});
  const tl::Kernel kernel = tl::jit("step", step);
  if (!reads_old_rows) CHECK_THAT(kernel.explain(cache, row), !mentions("vector: copy"));
}

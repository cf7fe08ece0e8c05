#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/dsl/ops/support.hpp"
#include "tests/support/plans.hpp"

namespace {

using List = std::vector<Index>;

/// Calls `visit` with each index of `shape` and its row-major position.
void for_each_index(const List& shape, const std::function<void(const List&, Index)>& visit) {
  List index(shape.size());
  const Index count = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  for (Index position = 0; position < count; ++position) {
    visit(index, position);
    for (std::size_t dim = shape.size(); dim-- > 0 && ++index[dim] == shape[dim];) index[dim] = 0;
  }
}

/// The row-major position of an index, or -1 if it lies outside.
Index position_of(const List& index, const List& shape) {
  Index position = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (index[dim] < 0 || index[dim] >= shape[dim]) return -1;
    position = position * shape[dim] + index[dim];
  }
  return position;
}

Matrix filled(const List& shape, double value) {
  const Index rows = std::reduce(shape.begin(), shape.end() - 1, Index{1}, std::multiplies());
  return {rows, shape.back(), [&](Index, Index) { return value; }};
}

Index along(const tl::PerDim& setting, std::size_t dim) { return setting.list[setting.list.size() == 1 ? 0 : dim - 2]; }

/// Each weight joins a position on the narrow side with one on the wide side. Transposing swaps input and output.
Matrix convolved(const Arrays& a, const tl::ConvolutionOptions& options) {
  const Matrix x = a[0], weight = a[1];
  const List &input = a[0].shape(), &filter = a[1].shape();
  List output = {input[0], options.transposed ? filter[1] * options.groups : filter[0]};
  for (std::size_t dim = 2; dim < input.size(); ++dim) {
    const Index reach = (filter[dim] - 1) * along(options.dilation, dim) - 2 * along(options.padding, dim) + 1;
    const Index stride = along(options.stride, dim);
    output.push_back(options.transposed ? (input[dim] - 1) * stride + reach + along(options.output_padding, dim)
                                        : (input[dim] - reach) / stride + 1);
  }
  Matrix y = filled(output, 0);
  const Floats bias = a.size() > 2 ? values(a[2]) : Floats(output[1]);
  for_each_index(output, [&](const List& index, Index position) { y.values[position] = bias[index[1]]; });

  const List &narrow = options.transposed ? input : output, &wide = options.transposed ? output : input;
  List taps = filter, far(input.size());
  taps[0] = 1;
  const Index count = std::ssize(weight.values) / filter[0];
  for_each_index(narrow, [&](const List& near, Index at_near) {
    for_each_index(taps, [&](const List& tap, Index at_tap) {
      far[0] = near[0];
      far[1] = near[1] / (filter[0] / options.groups) * filter[1] + tap[1];
      for (std::size_t dim = 2; dim < far.size(); ++dim) {
        far[dim] = near[dim] * along(options.stride, dim) + tap[dim] * along(options.dilation, dim) -
                   along(options.padding, dim);
      }
      const Index at_far = position_of(far, wide);
      if (at_far < 0) return;
      y.values[options.transposed ? at_far : at_near] +=
          weight.values[near[1] * count + at_tap] * x.values[options.transposed ? at_near : at_far];
    });
  });
  return y;
}

/// All extents of `x` but its channels are of one kind, and the weights are constants or inputs.
tl::Kernel layers(const Arrays& a, tl::DimKind extents, bool has_constants,
                  const std::function<tl::Tensor(const Tensors&)>& body) {
  std::vector<tl::Dim> dims(a[0].rank(), extents);
  dims[1] = tl::Static;
  tl::Signature signature = {tl::input("x", dims)};
  for (std::size_t i = 1; i < a.size(); ++i) {
    const std::vector<tl::Dim> fixed(a[i].rank(), tl::Static);
    const std::string name = "w" + std::to_string(i);
    signature.push_back(has_constants ? tl::constant(name, fixed) : tl::input(name, fixed));
  }
  const auto call = [body](std::span<const tl::detail::Binding> bindings) {
    return Tensors{body(Tensors(bindings.begin(), bindings.end()))};
  };
  return tl::Kernel({.name = "layers", .signature = signature, .body = call});
}

tl::Tensor convolve(const Tensors& t, tl::ConvolutionOptions options) {
  if (t.size() > 2) options.bias = t[2];
  return tl::convolution(t[0], t[1], options);
}

void check_convolution(const List& x, const List& weight, const tl::ConvolutionOptions& options,
                       tl::DType dtype = tl::f32) {
  CAPTURE(x, weight, options.groups, options.transposed, dtype);
  Arrays a = {drawn(x, dtype), drawn(weight, dtype)};
  if (x[0] != 1) a.push_back(drawn({options.transposed ? weight[1] * options.groups : weight[0]}, dtype));
  const Matrix expected = convolved(a, options);
  for (const std::string& backend : backend_names()) {
    const tl::ScopedOption option("backend", backend);
    for (const bool is_static : {true, false}) {
      CAPTURE(backend, is_static);
      const auto body = [&](const Tensors& t) { return convolve(t, options); };
      const tl::Array y = layers(a, is_static ? tl::Static : tl::Dynamic, is_static, body)(a)[0];
      CHECK(y.dtype() == dtype);
      CHECK(plain::error(y, expected) <= plain::tolerance(dtype));
    }
  }
}

struct Pooling {
  Index size, stride, padding, dilation;
  bool ceil_mode, counts_padding;
};

Matrix pooled(const tl::Array& array, const Pooling& pool, bool averages) {
  const Matrix x = array;
  List output = array.shape(), taps(output.size(), pool.size);
  taps[0] = taps[1] = 1;
  for (std::size_t dim = 2; dim < output.size(); ++dim) {
    const Index extent = output[dim], room = extent + 2 * pool.padding - (pool.size - 1) * pool.dilation - 1;
    output[dim] = (room + (pool.ceil_mode ? pool.stride - 1 : 0)) / pool.stride + 1;
    if ((output[dim] - 1) * pool.stride >= extent + pool.padding) --output[dim];
  }
  Matrix y = filled(output, 0);
  for_each_index(output, [&](const List& window, Index position) {
    double total = 0, greatest = -INFINITY, count = 0;
    for_each_index(taps, [&](const List& tap, Index) {
      List index = window;
      bool is_in_padded = true;
      for (std::size_t dim = 2; dim < index.size(); ++dim) {
        index[dim] = window[dim] * pool.stride + tap[dim] * pool.dilation - pool.padding;
        is_in_padded &= index[dim] < array.shape()[dim] + pool.padding;
      }
      const Index at = position_of(index, array.shape());
      count += at >= 0 || (pool.counts_padding && is_in_padded) ? 1 : 0;
      if (at < 0) return;
      total += x.values[at];
      greatest = std::max(greatest, x.values[at]);
    });
    y.values[position] = averages ? total / count : greatest;
  });
  return y;
}

/// The steps that do more than fill a border.
std::vector<std::string> working_steps(const tl::detail::Plan& plan) {
  std::vector<std::string> names;
  for (const tl::detail::Step& step : plan.steps) {
    if (step.ops[0] != "fill") names.push_back(tl::detail::message("{}", step.ops));
  }
  return names;
}

}  // namespace

TEST_CASE("dense and grouped convolutions are right across tiles, blocks of k and tails") {
  check_convolution({2, 3, 17, 13}, {5, 3, 7, 7}, {.stride = 2, .padding = 3});
  check_convolution({1, 70, 11, 10}, {3, 70, 3, 3}, {.padding = 1});
  check_convolution({2, 33, 2, 51}, {3, 33, 2, 3}, {.stride = {1, 2}, .padding = {1, 0}});
  check_convolution({1, 180, 2, 27}, {2, 180, 2, 3}, {});
  check_convolution({1, 470, 3, 4}, {2, 470, 3, 3}, {.padding = {0, 1}});
  check_convolution({2, 9, 5, 6}, {17, 9, 1, 1}, {});
  check_convolution({2, 9, 5, 6}, {17, 9, 1, 1}, {.stride = {2, 3}});
  check_convolution({3, 17, 9}, {4, 17, 3}, {.padding = 4, .dilation = 2}, tl::bf16);
  check_convolution({2, 6, 3, 4, 5}, {9, 2, 2, 3, 2}, {.stride = {1, 2, 1}, .padding = 1, .groups = 3}, tl::f16);
  check_convolution({1, 4, 2, 2}, {6, 2, 2, 2}, {.groups = 2});
  check_convolution({0, 4, 5}, {6, 4, 2}, {.padding = 1});
}

TEST_CASE("many small groups are right, with their lanes across the groups") {
  check_convolution({2, 18, 5, 7}, {27, 2, 3, 3}, {.stride = {1, 2}, .padding = 1, .groups = 9});
  check_convolution({1, 128, 6, 3}, {64, 16, 2, 3}, {.padding = {0, 2}, .dilation = {2, 1}, .groups = 8}, tl::bf16);
  check_convolution({2, 51, 9}, {17, 3, 1}, {.stride = 2, .groups = 17});
  check_convolution({2, 32, 3, 2, 4}, {16, 4, 2, 1, 2}, {.padding = {1, 0, 1}, .groups = 8}, tl::f16);
  check_convolution({2, 16, 9}, {16, 2, 3}, {.dilation = 2, .groups = 8});
  check_convolution({0, 16, 5}, {16, 2, 3}, {.groups = 8});
}

TEST_CASE("depthwise convolutions are right with few taps and with many") {
  check_convolution({2, 19, 6, 7}, {19, 1, 3, 3}, {.stride = {1, 2}, .padding = 1, .groups = 19});
  check_convolution({1, 9, 8, 8}, {9, 1, 7, 7}, {.padding = 3, .groups = 9}, tl::bf16);
  check_convolution({1, 1030, 17}, {1030, 1, 2}, {.groups = 1030});
  check_convolution({2, 5, 12}, {15, 1, 4}, {.dilation = 2, .groups = 5});
  check_convolution({2, 3, 150}, {3, 1, 140}, {.padding = 2, .groups = 3});
  check_convolution({2, 3, 4, 3, 5}, {3, 1, 2, 1, 3}, {.padding = {0, 0, 1}, .groups = 3});
}

TEST_CASE("transposed convolutions are right for phases with many taps, few and none") {
  check_convolution({2, 5, 4, 3}, {5, 6, 3, 4},
                    {.stride = 2, .padding = 1, .transposed = true, .output_padding = {1, 0}});
  check_convolution({1, 3, 4, 5}, {3, 2, 2, 2}, {.stride = {2, 3}, .transposed = true}, tl::f16);
  check_convolution({2, 3, 6}, {3, 2, 5},
                    {.stride = 6, .padding = 9, .dilation = 4, .transposed = true, .output_padding = 5});
  check_convolution({2, 3, 9}, {3, 2, 2}, {.padding = 3, .transposed = true});
  check_convolution({2, 4, 2, 3, 2}, {4, 3, 3, 1, 2}, {.stride = {2, 1, 2}, .transposed = true, .groups = 2});
  check_convolution({2, 9, 3, 4}, {9, 2, 4, 5}, {.stride = 2, .padding = 1, .transposed = true, .groups = 9});
}

TEST_CASE("an infinity reaches only the results whose windows hold it") {
  const bool transposed = GENERATE(false, true);
  const auto kernel = [&](const tl::Tensor& x) {
    const tl::Tensor ones = tl::full({1, 1, 3}, 1);
    return tl::convolution(tl::reshape(x, {1, 1, -1}), ones, {.stride = 2, .padding = 1, .transposed = transposed});
  };
  const Floats y = Everywhere(kernel).gives(numbers({1, 2, INFINITY, 4, 5}));
  CHECK(y == (transposed ? Floats{1, 3, 2, INFINITY, INFINITY, INFINITY, 4, 9, 5} : Floats{3, INFINITY, 9}));
}

TEST_CASE("pools are right for small windows and large ones, with padding and ceil_mode") {
  const auto [shape, pool] = GENERATE(table<List, Pooling>({{{2, 3, 9, 8}, {3, 2, 1, 1, false, true}},
                                                            {{1, 2, 8, 7}, {3, 2, 1, 1, true, false}},
                                                            {{2, 2, 5}, {2, 2, 1, 1, true, true}},
                                                            {{1, 2, 2}, {3, 2, 0, 1, true, true}},
                                                            {{1, 2, 30, 15}, {14, 5, 3, 1, true, true}},
                                                            {{1, 2, 7, 8, 7}, {3, 3, 1, 2, false, false}}}));
  const Pooling p = pool;
  const tl::DType dtype = shape.size() == 3 ? tl::bf16 : tl::f32;
  CAPTURE(shape);
  const Arrays a = {drawn(shape, dtype, -2, -1)};
  const auto greatest = [&](const Tensors& t) {
    return tl::max_pool(t[0], p.size, {p.stride, p.padding, p.dilation, p.ceil_mode});
  };
  check_result(a, greatest, pooled(a[0], p, false), dtype);
  const auto mean = [&](const Tensors& t) {
    return tl::avg_pool(t[0], p.size, {p.stride, p.padding, p.ceil_mode, p.counts_padding});
  };
  if (p.dilation == 1) check_result(a, mean, pooled(a[0], p, true), dtype);
}

TEST_CASE("a NaN wins max_pool, whose stride is its size unless given") {
  const Index size = GENERATE(2, 20);
  Floats x(2 * size, 1);
  x[GENERATE(0, 1)] = NAN;
  const auto kernel = [&](const tl::Tensor& row) {
    const tl::Tensor y = tl::max_pool(tl::reshape(row, {1, 1, -1}), size);
    return tl::where(tl::isnan(y), -1, y);
  };
  CHECK(Everywhere(kernel).gives(numbers(x)) == Floats{-1, 1});
}

TEST_CASE("unfold gives overlapping windows, also of a value that is being computed") {
  const auto kernel = [](const tl::Tensor& x) { return tl::unfold(x + 1, 0, 2); };
  CHECK(Everywhere(kernel).gives(counting({3, 2})) == Floats{1, 3, 2, 4, 3, 5, 4, 6});
  CHECK(Everywhere(kernel).gives(counting({2, 2})) == Floats{1, 3, 2, 4});
}

TEST_CASE("a product of integer windows is exact where their runs end amid a word") {
  const Index channels = GENERATE(11, 33, 64);
  const auto kernel = [](const tl::Tensor& x, const tl::Tensor& w) {
    const tl::Tensor windows = tl::transpose(tl::unfold(x(tl::all, tl::Slice{1, x.valid_shape(1)}), 0, 3), 1, 2);
    return tl::matmul(tl::reshape(windows, {windows.valid_shape(0), w.valid_shape(0)}), w);
  };
  const Arrays a = {drawn({9, channels + 1}, tl::i8, -128, 128), drawn({3 * channels, 5}, tl::i8, -128, 128)};
  const Matrix x = a[0];
  const Matrix patches(7, 3 * channels, [&](Index row, Index k) { return x(row + k / channels, 1 + k % channels); });
  CHECK(plain::error(Everywhere(kernel)(a[0], a[1])[0], plain::product(patches, a[1])) == 0);
}

TEST_CASE("each layer of a block is one step, with its norm, activation and residual, and no copy between") {
  const Index width = GENERATE(9, 25);  // Long lines are summed where they go, in the padded input of the next layer.
  const Arrays a = {drawn({2, 8, 81 / width, width}),
                    drawn({72, 8, 1, 1}),
                    drawn({72, 72, 3, 3}),
                    drawn({72, 1, 3, 3}),
                    drawn({72, 72, 1, 1}),
                    drawn({72, 1, 1})};
  const auto block = [](const Tensors& t) {
    const tl::Tensor first = tl::relu(tl::convolution(t[0], t[1]) * t[5] + t[5]);
    const tl::Tensor dense = tl::relu(tl::convolution(first, t[2], {.padding = 1}));
    const tl::Tensor depthwise = tl::convolution(tl::pad(dense, {1, 1, 1, 1}), t[3], {.groups = 72});
    const tl::Tensor last = tl::relu(tl::convolution(tl::clamp(depthwise, {.min = 0, .max = 6}), t[4]) + first);
    return tl::permute(last, {0, 2, 3, 1});
  };
  const tl::Kernel kernel = layers(a, GENERATE(tl::Static, tl::Dynamic), true, block);
  const Matrix expected = [&] {
    const tl::ScopedOption option("backend", "interpreter");
    return kernel(a)[0];
  }();
  for (const std::string& backend : compiling_backends()) {
    const tl::ScopedOption option("backend", backend);
    CHECK(plain::error(kernel(a)[0], expected) <= plain::tolerance(tl::f32));
    const std::vector<std::string> steps = working_steps(plan_of(kernel, {a.begin(), a.end()}));
    CAPTURE(steps);
    CHECK(steps.size() == 4);
  }
}

TEST_CASE("no copy of the input is made for each tap, also of one that is widened") {
  const Index groups = GENERATE(1, 2, 8);
  const tl::DType dtype = GENERATE(tl::f32, tl::bf16);
  const Arrays a = {drawn({1, 30, 30, 8}, dtype), drawn({8, 8 / groups, 5, 5}, dtype)};
  const auto layer = [&](const Tensors& t) {
    return tl::convolution(tl::permute(t[0], {0, 3, 1, 2}), t[1], {.groups = groups});
  };
  const tl::ScopedOption option("backend", compiling_backends()[0]);
  const tl::Kernel kernel = layers(a, tl::Static, true, layer);
  for (const tl::detail::Buffer& buffer : plan_of(kernel, {a.begin(), a.end()}).buffers)
    CHECK(buffer.max_bytes <= a[0].size() * 4);
}

TEST_CASE("a convolution may be added to its own output, and its rows may end amid a vector") {
  const Index groups = GENERATE(1, 19);
  const bool accumulates = GENERATE(false, true);
  const Arrays a = {drawn({1, 19, 40}), drawn({19, 19 / groups, 3})};
  const Matrix sums = convolved(a, {.groups = groups}).transposed();
  for (const std::string& backend : compiling_backends()) {
    const tl::ScopedOption option("backend", backend);
    const tl::Array y = drawn({38, 19});
    const Matrix expected = accumulates ? sums + y : sums + sums;
    const auto layer = [&](const tl::Tensor& x, const tl::Tensor& weight, const tl::Tensor& out) {
      const tl::Tensor rows = tl::transpose(tl::convolution(x, weight, {.groups = groups}), 1, 2);
      out(tl::all) = tl::squeeze(accumulates ? (rows * 2 + out * 2) / 2 : rows * 2, 0);
    };
    tl::jit("layer", layer)(a[0], a[1], y);
    CHECK(plain::error(y, expected) <= plain::tolerance(tl::f32));
  }
}

TEST_CASE("bad arguments of convolution are refused by name") {
  const auto refuses = [](const List& x, const List& weight, const tl::ConvolutionOptions& options, const char* text) {
    const Arrays a = {drawn(x), drawn(weight), drawn({4})};
    for (const tl::DimKind extents : {tl::Static, tl::Dynamic}) {
      const tl::Kernel kernel = layers(a, extents, false, [&](const Tensors& t) { return convolve(t, options); });
      CHECK_THROWS_WITH(kernel(a), mentions("convolution: ") && mentions(text) && mentions("_test.cpp:"));
    }
  };
  refuses({1, 2}, {4, 2}, {}, "x has rank 2");
  refuses({1, 2, 5}, {4, 2, 3, 3}, {}, "weight has rank 4, not 3");
  refuses({1, 3, 5}, {4, 2, 3}, {}, "x has 3 channels, but weight and groups call for 2");
  refuses({1, 2, 5}, {5, 2, 3}, {}, "bias has extent 4 in dim 0, not 5");
  refuses({1, 6, 5}, {4, 2, 3}, {.groups = 3}, "groups is 3, which does not divide");
  refuses({1, 2, 5}, {4, 2, 3}, {.groups = 0}, "groups holds 0");
  refuses({1, 2, 5}, {4, 2, 0}, {}, "the shape of weight holds 0");
  refuses({1, 2, 0}, {4, 2, 1}, {.padding = 1}, "x is empty in dim 2");
  refuses({1, 2, 5}, {4, 2, 3}, {.stride = {1, 1}}, "stride has 2 entries, but x has 1 spatial dims");
  refuses({1, 2, 5}, {4, 2, 3}, {.stride = 0}, "stride holds 0");
  refuses({1, 2, 5}, {4, 2, 3}, {.padding = -1}, "padding holds -1");
  refuses({1, 2, 5}, {4, 2, 3}, {.dilation = INT64_MAX}, "dilation holds 9223372036854775807");
  refuses({1, 2, 4}, {4, 2, 3}, {.padding = 1, .dilation = 3}, "a window spans 7 elements in dim 2, but x has 6");
  refuses({1, 2, 5}, {2, 4, 3}, {.stride = 2, .transposed = true, .output_padding = 2}, "output_padding holds 2");
  refuses({1, 2, 2}, {2, 4, 3}, {.padding = 2, .transposed = true}, "an extent of 0 in dim 2");
  refuses({1, 1, 1}, {1, 4, 1025}, {.stride = 1025, .dilation = 2, .transposed = true}, "into 1025 parts");

  const Arrays a = {drawn({1, 2, 5}), drawn({4, 2, 3})};
  const auto body = [](const Tensors& t) { return Tensors{convolve(t, {})}; };
  CHECK_THROWS_WITH(kernel_like(a, tl::Dynamic, body)(a), mentions("the extents of weight must be static"));
  CHECK_THROWS_WITH(kernel_like(a, tl::Static, body)(a[0].to(tl::i32), a[1]), mentions("x is i32"));
}

TEST_CASE("bad arguments of pools and of unfold are refused by name") {
  const Arrays a = {drawn({1, 2, 5})};
  check_refusal(
      a, [](const Tensors& t) { return tl::max_pool(t[0], 6); }, "spans 6 elements in dim 2, but x has 5");
  check_refusal(
      a, [](const Tensors& t) { return tl::max_pool(t[0], 0); }, "kernel_size holds 0");
  check_refusal(
      a, [](const Tensors& t) { return tl::avg_pool(t[0], 3, {.padding = 2}); }, "more than half");
  check_refusal(
      a, [](const Tensors& t) { return tl::unfold(t[0], 2, 6); }, "6 elements does not fit extent 5");
  check_refusal(
      a, [](const Tensors& t) { return tl::unfold(t[0], 2, -1); }, "size holds -1");
  check_refusal(
      a, [](const Tensors& t) { return tl::unfold(t[0], 2, 1, {.step = 0}); }, "step is 0");
}

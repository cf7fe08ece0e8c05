// BERT in the DSL. The tokens of all sentences lie end to end in the rows of one matrix, so that no work goes into
// padding. Sentence `i` has the rows from `starts[i]` to `starts[i + 1]`, which only attention and pooling need to
// know.
#include "encoder.hpp"

#include <algorithm>
#include <string>

namespace embed {
namespace {

namespace tl = tilery;
using tl::Array, tl::Int, tl::Slice, tl::Tensor;

/// PyTorch stores a weight as `[outputs, inputs]`.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return tl::matmul(x, weight, {.bias = bias, .transpose_b = true});
}

Slice rows_of(const Tensor& starts, const Int& sentence) {
  return {starts(sentence).item(), starts(sentence + 1).item()};
}

/// `dynamic`, followed by weights of these names. A name that ends in "weight" is a matrix, and any other a vector.
tl::Signature with_weights(tl::Signature dynamic, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    dynamic.push_back(tl::constant(name, std::vector<tl::Dim>(name.ends_with("weight") ? 2 : 1, tl::Static)));
  }
  return dynamic;
}

tl::ParameterSpec states_input(const std::string& name) { return tl::input(name, {"tokens", tl::Static}); }
tl::ParameterSpec starts_input() { return tl::input("starts", {tl::Dynamic}); }

tl::Kernel look_up_kernel(const Config& config) {
  const auto look_up = [config](Tensor ids, Tensor positions, Tensor word_table, Tensor position_table,
                                Tensor type_table, Tensor gain, Tensor shift) {
    const Tensor x =
        tl::index_select(word_table, 0, ids) + type_table(0) + tl::index_select(position_table, 0, positions);
    return tl::layer_norm(x, {.weight = gain, .bias = shift, .eps = config.epsilon});
  };
  return tl::jit("look_up", look_up,
                 with_weights({tl::input("ids", {"tokens"}), tl::input("positions", {"tokens"})},
                              {"word_weight", "position_weight", "type_weight", "gain", "shift"}));
}

tl::Kernel attend_kernel(const Config& config) {
  const auto attend = [heads = config.heads](Tensor x, Tensor starts, Tensor q_weight, Tensor q_bias, Tensor k_weight,
                                             Tensor k_bias, Tensor v_weight, Tensor v_bias) {
    // Work on constants alone, such as these joins, is done once.
    const Tensor projected = linear(x, tl::cat({q_weight, k_weight, v_weight}), tl::cat({q_bias, k_bias, v_bias}));
    const Int width = x.shape(1);
    const Tensor attended = tl::empty(x.valid_shape(), tl::f32);
    for (Int sentence : tl::loop(starts.shape(0) - 1, {.name = "sentences", .parallel = true})) {
      const Slice rows = rows_of(starts, sentence);
      const Int length = x(rows).valid_shape(0);
      const Tensor qkv =
          tl::permute(tl::reshape(projected(rows), {1, length, 3, heads, width / heads}), {2, 0, 3, 1, 4});
      attended(rows) = tl::reshape(tl::transpose(tl::attention(qkv(0), qkv(1), qkv(2)), 1, 2), {length, width});
    }
    return attended;
  };
  return tl::jit("attend", attend,
                 with_weights({states_input("x"), starts_input()},
                              {"q_weight", "q_bias", "k_weight", "k_bias", "v_weight", "v_bias"}));
}

/// The rest of a layer treats each token alone, so a tile of tokens goes through all of it while it is in cache.
tl::Kernel transform_kernel(const Config& config) {
  const auto transform = [config](Tensor x, Tensor attended, Tensor out_weight, Tensor out_bias, Tensor gain1,
                                  Tensor shift1, Tensor up_weight, Tensor up_bias, Tensor down_weight, Tensor down_bias,
                                  Tensor gain2, Tensor shift2) {
    const Tensor next = tl::empty(x.valid_shape(), tl::f32);
    for (Slice rows : tl::tiles(x.shape(0), 132, {.name = "tokens"})) {
      const Tensor y = tl::layer_norm(x(rows) + linear(attended(rows), out_weight, out_bias),
                                      {.weight = gain1, .bias = shift1, .eps = config.epsilon});
      const Tensor change =
          config.activation == "gelu_new"
              ? linear(tl::gelu(linear(y, up_weight, up_bias), {.approximate = "tanh"}), down_weight, down_bias)
              : tl::ffn(y, tl::transpose(up_weight, 0, 1), tl::transpose(down_weight, 0, 1), config.activation,
                        {.bias1 = up_bias, .bias2 = down_bias});
      next(rows) = tl::layer_norm(y + change, {.weight = gain2, .bias = shift2, .eps = config.epsilon});
    }
    return next;
  };
  return tl::jit("transform", transform,
                 with_weights({states_input("x"), states_input("attended")},
                              {"out_weight", "out_bias", "gain1", "shift1", "up_weight", "up_bias", "down_weight",
                               "down_bias", "gain2", "shift2"}));
}

/// `x` and `positions` have a row for each token of one sentence.
Tensor pooled(PoolingMode mode, const Tensor& x, const Tensor& positions) {
  const Tensor counts = tl::reshape(tl::cast(positions + 1, tl::f32), {x.valid_shape(0), 1});
  switch (mode) {
    case PoolingMode::first: return x(0);
    case PoolingMode::last: return x(x.valid_shape(0) - 1);
    case PoolingMode::max: return tl::amax(x, {.dim = 0});
    case PoolingMode::sum_over_root: return tl::sum(x, {.dim = 0}) / tl::sqrt(tl::amax(counts));
    case PoolingMode::weighted_mean: return tl::sum(x * counts, {.dim = 0}) / tl::sum(counts);
    case PoolingMode::mean: break;
  }
  return tl::mean(x, {.dim = 0});
}

tl::Kernel pool_kernel(const Pooling& pooling, std::int64_t width) {
  const auto pool = [pooling, width](Tensor x, Tensor positions, Tensor starts) {
    const Tensor embeddings = tl::empty({starts.shape(0) - 1, width}, tl::f32);
    for (Int sentence : tl::loop(embeddings.shape(0), {.name = "sentences"})) {
      const Slice rows = rows_of(starts, sentence);
      std::vector<Tensor> parts;
      for (const PoolingMode mode : pooling.modes) parts.push_back(pooled(mode, x(rows), positions(rows)));
      const Tensor joined = tl::cat(parts);
      const Tensor kept = joined(Slice{0, width});
      embeddings(sentence) = pooling.normalises ? kept / tl::maximum(tl::sqrt(tl::sum(joined * joined)), 1e-12) : kept;
    }
    return embeddings;
  };
  return tl::jit("pool", pool, {states_input("x"), tl::input("positions", {"tokens"}), starts_input()});
}

/// A linear layer or a norm: something with a weight, and a bias for each of its outputs.
struct Module {
  std::string name;
  std::vector<std::int64_t> weight_shape;
};

std::vector<Array> read_modules(const Checkpoint& checkpoint, const std::string& prefix,
                                const std::vector<Module>& modules) {
  std::vector<Array> weights;
  for (const Module& module : modules) {
    weights.push_back(checkpoint.weight(prefix + module.name + ".weight", module.weight_shape));
    weights.push_back(checkpoint.weight(prefix + module.name + ".bias", {module.weight_shape[0]}));
  }
  return weights;
}

Array call(const tl::Kernel& kernel, std::vector<Array> arguments, const std::vector<Array>& weights) {
  arguments.insert(arguments.end(), weights.begin(), weights.end());
  return kernel(arguments)[0];
}

Array view_of(const Tokens& values) { return Array::view(values.data(), {std::ssize(values)}); }

}  // namespace

Encoder::Encoder(const Checkpoint& checkpoint, const Pooling& pooling)
    : width_(std::min(checkpoint.config().width * std::ssize(pooling.modes), pooling.kept_width.value_or(INT64_MAX))),
      look_up_(look_up_kernel(checkpoint.config())),
      attend_(attend_kernel(checkpoint.config())),
      transform_(transform_kernel(checkpoint.config())),
      pool_(pool_kernel(pooling, width_)) {
  const Config& config = checkpoint.config();
  const std::int64_t width = config.width, hidden = config.hidden_width;
  embeddings_ = {checkpoint.weight("embeddings.word_embeddings.weight", {config.words, width}),
                 checkpoint.weight("embeddings.position_embeddings.weight", {config.positions, width}),
                 checkpoint.weight("embeddings.token_type_embeddings.weight", {config.token_types, width}),
                 checkpoint.weight("embeddings.LayerNorm.weight", {width}),
                 checkpoint.weight("embeddings.LayerNorm.bias", {width})};

  const std::vector<Module> attention = {{"attention.self.query", {width, width}},
                                         {"attention.self.key", {width, width}},
                                         {"attention.self.value", {width, width}}};
  const std::vector<Module> rest = {{"attention.output.dense", {width, width}},
                                    {"attention.output.LayerNorm", {width}},
                                    {"intermediate.dense", {hidden, width}},
                                    {"output.dense", {width, hidden}},
                                    {"output.LayerNorm", {width}}};
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string prefix = "encoder.layer." + std::to_string(layer) + ".";
    layers_.push_back({read_modules(checkpoint, prefix, attention), read_modules(checkpoint, prefix, rest)});
  }
}

Array Encoder::encode(const std::vector<Tokens>& sentences) const {
  Tokens ids, positions, starts = {0};
  for (const Tokens& sentence : sentences) {
    ids.insert(ids.end(), sentence.begin(), sentence.end());
    for (std::int32_t position = 0; position < std::ssize(sentence); ++position) positions.push_back(position);
    starts.push_back(static_cast<std::int32_t>(ids.size()));
  }
  Array x = call(look_up_, {view_of(ids), view_of(positions)}, embeddings_);
  for (const Layer& layer : layers_) {
    x = call(transform_, {x, call(attend_, {x, view_of(starts)}, layer.attention)}, layer.rest);
  }
  return pool_(x, view_of(positions), view_of(starts))[0];
}

int Encoder::compile_count() const {
  return look_up_.compile_count() + attend_.compile_count() + transform_.compile_count() + pool_.compile_count();
}

}  // namespace embed

// Llama, Qwen2 and Qwen3 in the DSL. They differ in which weights they have, and in how rope pairs a head's elements.
#include "model.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "share.hpp"

namespace generate {
namespace {

namespace tl = tilery;
using tl::all, tl::Array, tl::Int, tl::Slice, tl::Tensor;
using Labels = std::vector<WeightSet::Label>;

/// A longer prompt goes through the model in parts, which bounds the memory of its activations.
constexpr std::size_t most_tokens_at_once = 512;

/// A kernel's weights by name, whatever their formats.
class Modules {
 public:
  Modules(const Labels& labels, const std::vector<Tensor>& tensors, double epsilon) : epsilon_(epsilon) {
    for (std::size_t i = 0; i < labels.size(); ++i)
      weights_.emplace(labels[i].name, Weight{tensors[i], labels[i].format});
  }

  [[nodiscard]] bool has(const std::string& name) const { return weights_.contains(name + ".weight"); }

  [[nodiscard]] Tensor look_up(const std::string& name, const Tensor& ids) const {
    const Weight& table = weights_.at(name + ".weight");
    return Weight{tl::index_select(table.data, 0, ids), table.format}.values();
  }

  [[nodiscard]] Tensor norm(const std::string& name, const Tensor& x) const {
    return tl::rms_norm(x, {.weight = weights_.at(name + ".weight").values(), .eps = epsilon_});
  }

  /// Against blocks, `x` is rounded to blocks too, so that the sums within each are integer ones.
  [[nodiscard]] Tensor linear(const std::string& name, const Tensor& x) const {
    const Weight& weight = weights_.at(name + ".weight");
    std::optional<Tensor> bias;
    if (const auto found = weights_.find(name + ".bias"); found != weights_.end()) bias = found->second.values();
    return weight.has_blocks() ? tl::quantized_matmul(x, weight.data, weight.format, {.bias = bias, .a_format = "q8_0"})
                               : tl::matmul(x, weight.data, {.bias = bias, .transpose_b = true, .out_dtype = tl::f32});
  }

 private:
  struct Weight {
    Tensor data;
    std::string format;

    [[nodiscard]] bool has_blocks() const { return data.dtype() == tl::u8; }
    [[nodiscard]] Tensor values() const {
      if (has_blocks()) return tl::dequantize(data, format);
      return data.dtype() == tl::f32 ? data : tl::cast(data, tl::f32);
    }
  };

  std::map<std::string, Weight> weights_;
  double epsilon_;
};

/// Gives the tokens' states, and the cosines and sines of their positions.
tl::Kernel embed_kernel(const Config& config, const Labels& labels) {
  const auto embed = [=](Tensor ids, Int past, Tensor frequencies, const std::vector<Tensor>& weights) {
    const Tensor positions = tl::cast(tl::arange(ids.shape(0)) + past, tl::f32);
    const Tensor angles = tl::reshape(positions, {ids.shape(0), 1, 1}) * frequencies;
    return std::vector{Modules(labels, weights, config.epsilon).look_up("token_embd", ids), tl::cos(angles),
                       tl::sin(angles)};
  };
  return tl::jit("embed", embed,
                 {tl::input("ids", {"tokens"}), tl::scalar("past"), tl::input("frequencies"), tl::constant("weights")});
}

/// Updates the states `x` in place, and appends their keys and values to the `past` ones.
tl::Kernel layer_kernel(const Config& config, const Labels& labels, const Team& team) {
  const auto layer = [=](Tensor x, Tensor cosines, Tensor sines, Tensor keys, Tensor values, Int past,
                         const std::vector<Tensor>& weights) {
    const Modules modules(labels, weights, config.epsilon);
    const Int tokens = x.shape(0);
    const Tensor normed = modules.norm("attn_norm", x);
    const auto heads = [&](const std::string& name, std::int64_t count) {
      return tl::reshape(modules.linear(name, normed), {tokens, count, config.depth});
    };
    const auto rotated_heads = [&](const std::string& name, std::int64_t count) {
      const Tensor y =
          modules.has(name + "_norm") ? modules.norm(name + "_norm", heads(name, count)) : heads(name, count);
      return tl::rope(y, cosines, sines, {.rotary_mode = config.rotary_mode});
    };

    const Slice fresh{past, past + tokens}, seen{0, past + tokens};
    keys(all, all, fresh) = tl::transpose(rotated_heads("attn_k", config.key_heads), 0, 1);
    values(all, all, fresh) = tl::transpose(heads("attn_v", config.key_heads), 0, 1);
    const Tensor queries = tl::unsqueeze(tl::transpose(rotated_heads("attn_q", config.heads), 0, 1), 0);
    const Tensor by_head = tl::attention(queries, keys(all, all, seen), values(all, all, seen), {.is_causal = true});
    const Tensor attended = tl::reshape(tl::transpose(by_head, 1, 2), {tokens, config.heads * config.depth});

    // The rest treats each token alone, so a tile of tokens goes through all of it while it is in cache.
    for (Slice rows : tl::tiles(tokens, 128, {.name = "tokens"})) {
      const Tensor y = x(rows) + team.sum(modules.linear("attn_output", attended(rows)));
      const Tensor h = modules.norm("ffn_norm", y);
      const Tensor gate = tl::silu(modules.linear("ffn_gate", h));
      x(rows) = y + team.sum(modules.linear("ffn_down", gate * modules.linear("ffn_up", h)));
    }
  };
  const std::vector<tl::Dim> angles = {"tokens", 1, config.depth},
                             cache = {1, config.key_heads, "capacity", config.depth};
  return tl::jit("layer", layer,
                 {tl::inout("x", {"tokens", config.width}), tl::input("cosines", angles), tl::input("sines", angles),
                  tl::inout("keys", cache), tl::inout("values", cache), tl::scalar("past"), tl::constant("weights")});
}

tl::Kernel head_kernel(const Config& config, const Labels& labels, const Team& team) {
  const auto head = [=](Tensor x, Tensor logits, const std::vector<Tensor>& weights) {
    const Modules modules(labels, weights, config.epsilon);
    const Tensor own = modules.linear("output", modules.norm("output_norm", x));
    const Int missing = words_of_a_rank(config, team) - own.shape(1);
    logits(all) = team.size == 1 ? own : tl::narrow(team.join(tl::pad(own, {0, missing})), 1, 0, config.words);
  };
  return tl::jit("head", head,
                 {tl::input("x", {"tokens", config.width}), tl::output("logits", {"tokens", config.words}),
                  tl::constant("weights")});
}

Array rows_of(const Array& matrix, std::int64_t first, std::int64_t count) {
  const std::int64_t columns = matrix.shape()[1];
  return Array::view(matrix.data<float>() + first * columns, {count, columns});
}

std::span<const std::int32_t> part_of(std::span<const std::int32_t> tokens, std::size_t first) {
  return tokens.subspan(first, std::min(most_tokens_at_once, tokens.size() - first));
}

}  // namespace

Cache::Cache(const Config& config, std::int64_t most_tokens) : capacity(most_tokens) {
  if (capacity > config.context) {
    throw tl::Error("{} tokens do not fit the model's context of {}", capacity, config.context);
  }
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    keys.push_back(Array::empty({1, config.key_heads, capacity, config.depth}, tl::f16));
    values.push_back(Array::empty(keys.back().shape(), tl::f16));
  }
}

std::int64_t Cache::bytes() const { return 2 * std::ssize(keys) * keys[0].size() * tl::size_of(tl::f16); }

Model::Model(Checkpoint checkpoint, const Team& team)
    : checkpoint_(share_of(std::move(checkpoint), team)),
      embed_(embed_kernel(config(), checkpoint_.embedding.labels)),
      head_(head_kernel(config(), checkpoint_.head.labels, team)) {
  // A weight is in memory twice while it is packed, so the largest goes first, when the others take no room yet.
  head_.compile(Array::empty({1, config().width}), Array::empty({1, config().words}), checkpoint_.head.arrays);
  std::vector<Labels> kinds;
  for (const WeightSet& layer : checkpoint_.layers) {
    kernel_of_layer_.push_back(std::ranges::find(kinds, layer.labels) - kinds.begin());
    if (kernel_of_layer_.back() < kinds.size()) continue;
    kinds.push_back(layer.labels);
    layer_kernels_.push_back(layer_kernel(config(), layer.labels, team));
  }
}

Array Model::final_states(std::span<const std::int32_t> tokens, Cache& cache) const {
  const Array ids = Array::view(tokens.data(), {std::ssize(tokens)});
  const std::vector<Array> embedded = embed_(ids, cache.length, checkpoint_.frequencies, checkpoint_.embedding.arrays);
  const Array &x = embedded[0], &cosines = embedded[1], &sines = embedded[2];
  for (std::size_t i = 0; i < checkpoint_.layers.size(); ++i) {
    const tl::Kernel& layer = layer_kernels_[kernel_of_layer_[i]];
    layer(x, cosines, sines, cache.keys[i], cache.values[i], cache.length, checkpoint_.layers[i].arrays);
  }
  cache.length += std::ssize(tokens);
  return x;
}

Array Model::next_logits(std::span<const std::int32_t> tokens, Cache& cache) const {
  Array x;
  for (std::size_t first = 0; first < tokens.size(); first += most_tokens_at_once) {
    x = final_states(part_of(tokens, first), cache);
  }
  const Array logits = Array::empty({1, config().words});
  head_(rows_of(x, x.shape()[0] - 1, 1), logits, checkpoint_.head.arrays);
  return logits;
}

Array Model::all_logits(std::span<const std::int32_t> tokens, Cache& cache) const {
  const Array logits = Array::empty({std::ssize(tokens), config().words});
  for (std::size_t first = 0; first < tokens.size(); first += most_tokens_at_once) {
    const Array x = final_states(part_of(tokens, first), cache);
    head_(x, rows_of(logits, static_cast<std::int64_t>(first), x.shape()[0]), checkpoint_.head.arrays);
  }
  return logits;
}

int Model::compile_count() const {
  int count = embed_.compile_count() + head_.compile_count();
  for (const tl::Kernel& kernel : layer_kernels_) count += kernel.compile_count();
  return count;
}

}  // namespace generate
